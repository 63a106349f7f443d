import { requests, writeConnectFrame, writeRequestFrame } from '@rookery/harness';
import { Perm, Writer } from '@rookery/protocol';
import type { SimMember } from '@rookery/sim';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { byteEdit, editBytes, fuzz } from '../support/fuzz.js';
import { EPHEMERAL, must, powerCycle } from '../support/simulated.js';
import { REQUESTS, startCluster } from './samples.js';

const framed = (body: Buffer) => new Writer().buffer(body).take();
const bodyOf = (frame: Writer) => frame.take().subarray(4);
const edited = (bodies: Buffer[], size: fc.Arbitrary<unknown[]>) =>
  fc.tuple(fc.constantFrom(...bodies), size).map(([body, edits]) => editBytes(body, edits));

const edits = fc.array(byteEdit, { maxLength: 2 });
const rareEdits = fc.oneof({ arbitrary: fc.constant([]), weight: 9 }, { arbitrary: edits, weight: 1 });
const bodies = REQUESTS.map((request) => bodyOf(writeRequestFrame(new Writer(), 1, request)));
/** Mostly the xid and opcode stay, so that the connection lasts and the damage reaches a decoder. */
const request = fc
  .tuple(fc.constantFrom(...bodies.slice(0, -1)), edits)
  .map(([body, changes]) => Buffer.concat([body.subarray(0, 8), editBytes(body.subarray(8), changes)]));

const stream = fc.record({
  handshake: edited([bodyOf(writeConnectFrame(new Writer()))], rareEdits),
  frames: fc.array(fc.oneof({ arbitrary: request, weight: 30 }, { arbitrary: edited(bodies, edits), weight: 1 }), {
    minLength: 10,
    maxLength: 60,
    size: 'max',
  }),
  framing: rareEdits,
  chunkBytes: fc.constantFrom(3, 50, 65_536),
});

/** Feeds bytes to the replica as one connection, and returns how many frames it got back. */
function feed(cluster, member: SimMember, bytes: Buffer, chunkBytes: number) {
  const socket = { address: '127.0.0.1', port: 1, bufferedBytes: 0, write() {}, pause() {}, resume() {}, close() {} };
  const connection = member.replica.accept(socket)!;
  for (let at = 0; at < bytes.length; at += chunkBytes) connection.receive(bytes.subarray(at, at + chunkBytes));
  cluster.settle();
  expect(connection.inFlight).toBe(0);
  connection.close(undefined);
  return connection.output.sent;
}

test("no bytes from one client crash a member, spoil its log or touch another client's session", { timeout: 0 }, () => {
  let [runs, answers] = [0, 0];
  const property = fc.property(fc.array(stream, { minLength: 2, maxLength: 2 }), (streams) => {
    const cluster = startCluster({ snapshotAfterBytes: 4000, heartbeatMs: 100, audit() {} });
    const members = [cluster.follower(), cluster.leader()];
    const bystander = cluster.connect(members[0]);
    const guarded = { acl: [{ perms: Perm.All, scheme: 'auth', id: '' }] };
    must(bystander, requests.auth('digest', 'bystander:password'));
    must(bystander, requests.create('/private', '', guarded));
    const { stat } = must(bystander, requests.create2('/private/lock', 'mine', { ...guarded, ...EPHEMERAL }));
    must(bystander, requests.getData('/private/lock', true));

    for (const [i, { handshake, frames, framing, chunkBytes }] of streams.entries()) {
      answers += feed(
        cluster,
        members[i],
        editBytes(Buffer.concat([handshake, ...frames].map(framed)), framing),
        chunkBytes,
      );
    }
    runs++;
    expect(must(bystander, requests.getData('/private/lock'))).toEqual({ data: Buffer.from('mine'), stat });
    expect(bystander.events).toEqual([]);
    must(bystander, requests.setData('/private/lock', ''));
    expect(bystander.events).toHaveLength(1);
    // The simulator compares what each member reloads with what was committed.
    powerCycle(cluster);
  });
  fuzz(property, 0.5);
  expect(answers / runs, 'most connections get far').toBeGreaterThan(20);
});
