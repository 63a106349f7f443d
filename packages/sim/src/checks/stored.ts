import { Stage } from '@rookery/consensus';
import type { PeerMessage } from '@rookery/replica';
import type { SimProcess } from '../world/process.js';
import type { Observer } from '../world/world.js';
import { check } from './violation.js';

export const isGrantedVote = (message: PeerMessage): boolean =>
  message.type === 'vote' && message.stage !== Stage.PreVote && message.isGranted;

/** Whatever a member tells a peer that it has stored is on its disk by then. */
export const storedBeforeSaid: Observer = {
  sent({ member: { disk, name } }: SimProcess, to: number, message: PeerMessage): void {
    const { epoch, votedFor } = disk.ballot;
    if (message.type === 'vote' && isGrantedVote(message)) {
      const isStored = epoch > message.askedEpoch || (epoch === message.askedEpoch && votedFor === to);
      check(isStored, 'election', 'a vote is on disk before it is given', [name, message]);
    } else if (message.type === 'ack' && message.matches) {
      const isStored = epoch >= message.epoch && disk.has(message.zxid);
      check(isStored, 'durability', 'what is acknowledged is on disk', [name, message]);
    }
  },
};
