import type { State } from '@rookery/state';
import type { ReplicaHost } from './host.js';
import { type Poll, type Report, Type } from './messages.js';

/** A member serves a session for this share of its timeout after `confirmedAt`. The leader's tracker counts on it. */
export const LEASE_SHARE = 1 / 3;

/** Tells the leader which sessions were heard from, and learns how recently the leader heard of it. */
export class Reporter {
  readonly #host: ReplicaHost;
  readonly #origin: number;
  readonly #startedAt: number;
  /** A touch is repeated in every report until one that held it is known to have arrived. */
  readonly #touchedAt = new Map<bigint, number>();
  #round = 1;
  #poll: Poll | undefined;
  /** Every earlier touch has reached a leader, and no newer leader had been elected by then. */
  confirmedAt = -Infinity;

  constructor(host: ReplicaHost, origin: number) {
    this.#host = host;
    this.#origin = origin;
    this.#startedAt = host.now();
  }

  /** `session` keeps the mark by which all but its first touch between two reports cost nothing. */
  touch(session: { readonly sessionId: bigint; touchedRound: number }): void {
    if (session.touchedRound === this.#round) return;
    session.touchedRound = this.#round;
    this.#touchedAt.set(session.sessionId, this.#host.now());
  }

  polled(poll: Poll): void {
    const [, , , reportedAt, unconfirmedMs] = poll;
    this.#poll = poll;
    if (reportedAt === null) return;
    this.confirmedAt = Math.max(this.confirmedAt, reportedAt - unconfirmedMs);
    for (const [id, at] of this.#touchedAt) if (at < reportedAt) this.#touchedAt.delete(id);
  }

  /** The answer to the latest poll, once. A member with unread input vouches for no silence. */
  report(state: State, hasUnreadInput: boolean, hasClients: boolean): Report | undefined {
    if (this.#poll === undefined) return undefined;
    const [, epoch, sentAt] = this.#poll;
    this.#poll = undefined;
    this.#round++;
    const now = this.#host.now();
    const touched = [...this.#touchedAt.keys()];
    const polledAt = hasUnreadInput ? 0 : sentAt;
    return [
      Type.Report,
      epoch,
      now,
      polledAt,
      this.#origin,
      now - this.#startedAt,
      touched,
      state.appliedZxid,
      state.digest,
      hasClients,
      Math.min(this.#host.snapshots.capacityBytes, Number.MAX_SAFE_INTEGER),
    ];
  }
}
