import { MalformedError } from '@rookery/protocol';
import { expect, test } from 'vitest';
import { SnapshotSender } from './sender.js';
import { MAX_UNWRITTEN_BYTES, Spool } from './spool.js';

const CHUNK_BYTES = 512 << 10;

/** A sender of an endless snapshot, and a spool whose disk finishes a write only when it is told to. */
function transfer(hasRoom: (sent: number) => boolean) {
  const state = { sent: 0, writes: [] };
  const sink = { append: (_chunk, done) => state.writes.push(done) };
  const spool = new Spool({ host: { now: () => 0, wake() {} }, inspect() {}, createSink: () => sink });
  const sender = new SnapshotSender({
    host: { flush() {}, wake() {} },
    epoch: 1,
    transfer: 1,
    source: { zxid: 1, next: (done) => done(Buffer.alloc(CHUNK_BYTES)), close() {} },
    hasRoom: () => hasRoom(state.sent),
    ended() {},
    send({ chunk }) {
      state.sent++;
      spool.add(chunk);
    },
  });
  return { state, spool, sender };
}

test("chunks are sent with no answer until the follower's disk is far behind, and again as it catches up", () => {
  const { state, spool, sender } = transfer(() => true);
  expect(state.sent * CHUNK_BYTES).toBe(MAX_UNWRITTEN_BYTES);
  state.writes.shift()();
  sender.acknowledged({ transfer: 1, wantsMore: true, writtenBytes: spool.writtenBytes });
  sender.step();
  expect(state.sent * CHUNK_BYTES).toBe(MAX_UNWRITTEN_BYTES + CHUNK_BYTES);
});

test('no chunk is sent while the link is full', () => {
  let room = 2;
  const { state, sender } = transfer((sent) => sent < room);
  expect(state.sent).toBe(2);
  room = 5;
  sender.step();
  expect(state.sent).toBe(5);
});

test.each([
  ['an empty chunk', [0]],
  ['more than the disk has made room for', [MAX_UNWRITTEN_BYTES, 1]],
])('a follower refuses %s', (_, sizes) => {
  const spool = new Spool({ host: { now: () => 0, wake() {} }, inspect() {}, createSink: () => ({ append() {} }) });
  expect(() => sizes.forEach((bytes) => spool.add(Buffer.alloc(bytes)))).toThrow(MalformedError);
});
