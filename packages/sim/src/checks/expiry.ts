import type { ClientRecord } from '../clients/history.js';
import { check } from './violation.js';

/** The lease's timer is never set for less than a millisecond. */
const TIMER_SLACK_MS = 2;

/** The shipped client's lease runs from the sending of a request, and not from the arrival of its answer. */
export function checkLease({ timeoutMs, name, connections }: ClientRecord, assuredUntil: number): void {
  let lastSentAt = -Infinity;
  for (const { received } of connections) {
    for (const frame of received) if ('sentAt' in frame) lastSentAt = Math.max(lastSentAt, frame.sentAt);
  }
  const isInTime = assuredUntil <= lastSentAt + (timeoutMs * 2) / 3 + TIMER_SLACK_MS;
  check(isInTime, 'client', 'a lease is in doubt after two thirds of a timeout', { name, assuredUntil, lastSentAt });
}

/** The shipped client tells the holder of a lock to stop a third of a timeout before the session can expire. */
export function checkAssurance({ assuredUntil = -Infinity, timeoutMs, name }: ClientRecord, decidedAt: number): void {
  const isInTime = assuredUntil + timeoutMs / 3 <= decidedAt + TIMER_SLACK_MS;
  check(isInTime, 'client', "a lock's holder has a third of a timeout to stop", { name, assuredUntil, decidedAt });
}

/**
 * The leader may decide on an expiry only a whole timeout after the client sent the last request that any member
 * answered. There is one exception. If the client had been silent for a whole timeout and then sent a request, a member
 * may answer it before it hears of the expiry, for up to a third of a timeout, which is how long a member serves
 * without contact with a leader. Read-only connections keep no session alive, so their answers do not count.
 */
export function checkExpiry(client: ClientRecord, decidedAt: number): void {
  const { timeoutMs, name } = client;
  const answers = client.connections
    .filter(({ isReadOnly }) => !isReadOnly)
    .flatMap(({ received }) => received)
    .flatMap((frame): { sentAt: number; writtenAt: number }[] => {
      if (frame.kind === 'reply') return frame.writtenAt < decidedAt ? [frame] : [];
      if (frame.kind !== 'handshake' || frame.response.timeoutMs === 0) return [];
      // A handshake is a txn, so one that succeeded was ordered before the expiry. The exception does not apply to it.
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
