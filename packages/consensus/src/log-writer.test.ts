import { expect, test } from 'vitest';
import { LogWriter } from './log-writer.js';

test('a write that was in flight at a truncation does not make the replacements durable', () => {
  const inFlight = [];
  const writer = new LogWriter({ log: { write: (_entries, done) => inFlight.push(done) }, now: () => 0 }, () => {});
  writer.write([{ prevZxid: 0, lastZxid: 9 }], 0);
  writer.truncateAfter(4);
  expect(writer.nextWriteAt).toBe(Infinity);
  inFlight.shift()();
  expect(writer.durableZxid).toBe(4);
  writer.write([{ prevZxid: 4, lastZxid: 7 }], 0);
  inFlight.shift()();
  expect(writer.durableZxid).toBe(7);
});

test.each([
  [2 ** 30, 22.5],
  [2 ** 24, Infinity],
])('on a slow disk with %i bytes of room, a second write may start at %d', (roomBytes, expected) => {
  const inFlight = [];
  let now = 0;
  const log = { roomBytes, write: (_entries, done) => inFlight.push(done) };
  const writer = new LogWriter({ log, now: () => now }, () => {});
  writer.write([{ prevZxid: 0, lastZxid: 1 }], now);
  writer.demand(now);
  now = 10;
  inFlight.shift()();
  writer.write([{ prevZxid: 1, lastZxid: 2 }], 20);
  expect(writer.nextWriteAt).toBe(expected);
});
