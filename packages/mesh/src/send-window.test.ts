import { expect, test } from 'vitest';
import { SendWindow } from './send-window.js';

const MESSAGE_BYTES = 16 << 10;

/** A sender that never runs out, over a link with no limit on its queue. Gives the figures of the last two seconds of four. */
function flood(bytesPerMs: number, roundTripMs: number) {
  let now = 0;
  const [sender, receiver] = [0, 1].map(() => new SendWindow({ now: () => now }));
  const receipts = [];
  let [freeAt, longestQueueMs, sentBytes] = [0, 0, 0];
  for (; now < 4000; now++) {
    while (receipts[0]?.at <= now) sender.confirmed(receipts.shift().totalBytes);
    while (sender.hasRoom) {
      sender.sent(MESSAGE_BYTES);
      freeAt = Math.max(freeAt, now) + MESSAGE_BYTES / bytesPerMs;
      const totalBytes = receiver.received(MESSAGE_BYTES);
      if (totalBytes !== undefined) receipts.push({ at: freeAt + roundTripMs, totalBytes });
      if (now < 2000) continue;
      longestQueueMs = Math.max(longestQueueMs, freeAt - now);
      sentBytes += MESSAGE_BYTES;
    }
  }
  return { longestQueueMs, usedShare: sentBytes / (2000 * bytesPerMs) };
}

test.each([
  [40, 1],
  [40, 40],
  [1000, 1],
  [1000, 80],
])('a link of %i Mbit/s and %i ms is kept full, with a short queue', (megabits, roundTripMs) => {
  const { longestQueueMs, usedShare } = flood(megabits * 125, roundTripMs);
  expect(usedShare).toBeGreaterThan(0.95);
  expect(longestQueueMs).toBeLessThan(160 + roundTripMs);
});
