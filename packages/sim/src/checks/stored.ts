import { ConsensusType } from '@rookery/consensus';
import type { PeerMessage } from '@rookery/replica';
import type { SimProcess } from '../world/process.js';
import type { Observer } from '../world/world.js';
import { check } from './violation.js';

const PRE_VOTE = 0;

export const isGrantedVote = (message: PeerMessage): boolean =>
  message[0] === ConsensusType.Vote && message[3] !== PRE_VOTE && message[4];

/** Whatever a member tells a peer that it has stored is on its disk by then. */
export const storedBeforeSaid: Observer = {
  sent({ member: { disk, name } }: SimProcess, to: number, message: PeerMessage): void {
    const { epoch, votedFor } = disk.ballot;
    if (message[0] === ConsensusType.Vote && isGrantedVote(message)) {
      const isStored = epoch > message[2] || (epoch === message[2] && votedFor === to);
      check(isStored, 'election', 'a vote is on disk before it is given', [name, message]);
    } else if (message[0] === ConsensusType.Ack && message[3]) {
      const isStored = epoch >= message[1] && disk.has(message[4]);
      check(isStored, 'durability', 'what is acknowledged is on disk', [name, message]);
    }
  },
};
