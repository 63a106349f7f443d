import { is, pack, unpack } from '@rookery/codec';
import { requests } from '@rookery/harness';
import { InvariantError, MalformedError } from '@rookery/protocol';
import { Violation } from '@rookery/sim';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { byteEdit, editBytes, editLeaves, fuzz, isRefused, leafEdit } from '../support/fuzz.js';
import { peerCodec, recordRun, startCluster } from './samples.js';

const { messages } = recordRun();
const sample = fc.constantFrom(...messages, peerCodec.encode({ type: 'diverged', epoch: 1, isOutvoted: false }));
const decode = (bytes: Buffer) => unpack(bytes, is.anyList, 'a frame').map((wire) => peerCodec.decode(wire));

test(
  "any bytes decode as a peer's messages, or are refused as malformed, and spoil no later frame",
  { timeout: 0 },
  () => {
    const sound = Buffer.from(pack(messages));
    const edited = fc
      .tuple(sample, fc.array(byteEdit, { maxLength: 3 }))
      .map(([message, edits]) => editBytes(pack([message]), edits));
    // These bytes start extensions, of which msgpackr has several of its own.
    const extension = fc
      .tuple(fc.constantFrom(0xd4, 0xd5, 0xd6, 0xd7, 0xc7), fc.uint8Array())
      .map(([first, rest]) => Buffer.from([0x91, first, ...rest]));
    const outcomes = new Set();
    const property = fc.property(fc.oneof(edited, extension), (bytes) => {
      outcomes.add(isRefused(() => decode(bytes), MalformedError));
      expect(pack(decode(sound).map((message) => peerCodec.encode(message))).equals(sound)).toBe(true);
    });
    fuzz(property, 10);
    expect(outcomes.size).toBe(2);
  },
);

// Members trust each other, so a lie may do harm. It must not hang a member, or fail it in a way that nobody meant.
test(
  'a well-formed lie is taken, refused as malformed, or stops the member on a named invariant',
  { timeout: 0 },
  () => {
    const lie = fc.record({ message: sample, edits: fc.array(leafEdit, { maxLength: 2 }), toLeader: fc.boolean() });
    let delivered = 0;
    const property = fc.property(fc.array(lie, { minLength: 1, maxLength: 8 }), (lies) => {
      const cluster = startCluster();
      const [leader, follower] = [cluster.leader(), cluster.follower()];
      const client = cluster.connect(follower);
      leader.onDiverged = follower.onDiverged = () => {};
      const play = () => {
        for (const { message, edits, toLeader } of lies) {
          const [from, to] = toLeader ? [follower, leader] : [leader, follower];
          const told = editLeaves(message.with(1, to.replica.consensus.epoch), edits);
          client.send(requests.setData('/n', ''));
          cluster.run(2);
          if (isRefused(() => peerCodec.decode(told), MalformedError)) continue;
          delivered++;
          if (isRefused(() => to.replica.receive(from.id, peerCodec.decode(told)), MalformedError))
            cluster.breakLink(to, from);
        }
        cluster.run(300);
      };
      isRefused(play, MalformedError, InvariantError, Violation);
    });
    fuzz(property);
    expect(delivered).toBeGreaterThan(0);
  },
);
