import { MalformedError } from '@rookery/protocol';
import { expect, test } from 'vitest';
import { MAX_WINDOW_BYTES } from './send-window.js';
import { SnapshotSender } from './sender.js';
import { MAX_UNWRITTEN_BYTES, Spool } from './spool.js';

const CHUNK_BYTES = 448 << 10;
const chunkAt = (index: number) => Buffer.alloc(CHUNK_BYTES, `chunk ${index}`);

/** Sends chunks to a spool in simulated time, over a link that carries one piece after another. */
function transfer({ chunks, mbits = Infinity, tripMs = 0.2, writeMs = 0.1, burstBytes = 0 }) {
  const events: { at: number; run: () => void }[] = [];
  const seen = { written: 0, longestQueueMs: 0, mostInFlightBytes: 0, mostHeldBytes: 0, tookMs: 0 };
  let [now, linkFreeAt, read, sentBytes] = [0, 0, 0, 0];
  const after = (delayMs: number, run: () => void) => void events.push({ at: now + delayMs, run });
  const acknowledge = () => {
    const { receivedBytes, writtenBytes } = spool;
    const ack = { type: 'snapshotAck', epoch: 1, transfer: 1, wantsMore: true, receivedBytes, writtenBytes } as const;
    seen.mostHeldBytes = Math.max(seen.mostHeldBytes, receivedBytes - writtenBytes);
    after(tripMs / 2, () => sender.acknowledged(ack));
  };
  const append = (chunk: Buffer, done: () => void) => {
    expect(chunk.equals(chunkAt(seen.written++))).toBe(true);
    after(writeMs, done);
  };
  const spool = new Spool({
    host: { now: () => now, wake: acknowledge },
    inspect() {},
    createSink: () => ({ append }),
  });
  const sender = new SnapshotSender({
    host: { now: () => now, flush() {}, wake() {} },
    epoch: 1,
    transfer: 1,
    source: { zxid: 1, next: (done) => after(0.1, () => done(read < chunks ? chunkAt(read++) : 'end')), close() {} },
    ended() {},
    send({ chunk, restBytes }) {
      if (chunk === undefined) return;
      sentBytes += chunk.length;
      linkFreeAt = Math.max(linkFreeAt, now) + (sentBytes <= burstBytes ? 0 : chunk.length / (mbits * 125));
      seen.longestQueueMs = Math.max(seen.longestQueueMs, linkFreeAt - now);
      seen.mostInFlightBytes = Math.max(seen.mostInFlightBytes, sentBytes - spool.receivedBytes);
      after(linkFreeAt - now + tripMs / 2, () => {
        spool.add(chunk, restBytes);
        acknowledge();
      });
    },
  });
  while (events.length > 0) {
    const event = events.sort((a, b) => a.at - b.at).shift()!;
    seen.tookMs = now = event.at;
    event.run();
  }
  expect(seen.written).toBe(chunks);
  return seen;
}

test('a snapshot crosses a long, fast link in far fewer round trips than it has chunks', () => {
  const { tookMs, mostInFlightBytes } = transfer({ chunks: 220, tripMs: 40 });
  expect(tookMs / 40).toBeLessThan(45);
  expect(mostInFlightBytes).toBeLessThanOrEqual(MAX_WINDOW_BYTES);
});

test.each([
  [40, 1],
  [40, 40],
  [4, 1],
  [4, 40],
])('a snapshot fills a link of %i Mbit/s and %i ms, and leaves heartbeats a short wait', (mbits, tripMs) => {
  const { tookMs, longestQueueMs } = transfer({ chunks: 40, mbits, tripMs });
  expect(longestQueueMs).toBeLessThan(250);
  expect(tookMs).toBeLessThan((1.15 * 40 * CHUNK_BYTES) / (mbits * 125));
});

test('a slow link that lets a first burst through is not taken for a fast one', () => {
  expect(transfer({ chunks: 10, mbits: 4, burstBytes: 64 << 10 }).longestQueueMs).toBeLessThan(400);
});

test('a follower with a slow disk holds a bounded part of the snapshot', () => {
  expect(transfer({ chunks: 60, writeMs: 500 }).mostHeldBytes).toBeLessThan(MAX_UNWRITTEN_BYTES + CHUNK_BYTES);
});

test.each([
  ['an empty chunk', [[0, 0]]],
  ['a chunk too large to hold', [[1, 2 ** 40]]],
  [
    'pieces that do not add up',
    [
      [4, 4],
      [5, 0],
    ],
  ],
  [
    'more than the disk has made room for',
    [
      [MAX_UNWRITTEN_BYTES, 0],
      [1, 0],
    ],
  ],
])('a follower refuses %s', (_, pieces) => {
  const spool = new Spool({ host: { now: () => 0, wake() {} }, inspect() {}, createSink: () => ({ append() {} }) });
  expect(() => pieces.forEach(([bytes, rest]) => spool.add(Buffer.alloc(bytes), rest))).toThrow(MalformedError);
});
