import type { SimClient } from '../clients/client.js';
import { check } from './violation.js';

/**
 * An expiry needs a moment by which a whole timeout had passed since the sending of the last request that any member
 * had answered. That moment is the leader's decision, or else lies so shortly before the last answer that the news of
 * it may have been on its way: a member that hears nothing serves for a third of a timeout.
 */
export function checkExpiry(client: SimClient, decidedAt: number): void {
  const { timeoutMs, name } = client;
  const answers = client.connections
    .flatMap(({ received }) => received)
    .flatMap((frame): { sentAt: number; writtenAt: number }[] => {
      if (frame.kind === 'reply') return frame.writtenAt < decidedAt ? [frame] : [];
      if (frame.kind !== 'handshake' || frame.response.timeoutMs === 0) return [];
      // A handshake is a txn, so one that succeeded came first and raced with nothing.
      check(frame.sentAt + timeoutMs <= decidedAt, 'expiry', 'a handshake gives a whole timeout', { name, decidedAt });
      return frame.writtenAt < decidedAt ? [frame] : [];
    });
  const racingFrom = (answers.at(-1)?.writtenAt ?? 0) - timeoutMs / 3;
  let lastSentAt = -Infinity;
  for (const { sentAt, writtenAt } of answers) {
    if (writtenAt >= racingFrom && lastSentAt + timeoutMs <= writtenAt && lastSentAt > -Infinity) return;
    lastSentAt = Math.max(lastSentAt, sentAt);
  }
  const about = { name, timeoutMs, lastSentAt, decidedAt };
  check(
    lastSentAt + timeoutMs <= decidedAt,
    'expiry',
    'a session expires only after a whole timeout of silence',
    about,
  );
}
