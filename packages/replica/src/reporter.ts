import type { ReplicaHost } from './host.js';
import type { Ping, Report } from './messages.js';

/** A member serves a session for this share of its timeout after `confirmedAt`. The leader's tracker counts on it. */
export const LEASE_SHARE = 1 / 3;

type Host = Pick<ReplicaHost, 'now'>;
type MemberFacts = Pick<Report, 'appliedZxid' | 'digest' | 'hasClients' | 'capacityBytes'>;

interface Touched {
  readonly sessionId: bigint;
}

/** Tells the leader which sessions were heard from, and learns how recently the leader heard of it. */
export class Reporter {
  readonly #host: Host;
  readonly #incarnation: number;
  readonly #startedAt: number;
  /** A touch is repeated in every report until one that held it is known to have arrived. */
  readonly #touchedAt = new Map<bigint, number>();
  /** The connections that were touched since the last report. Their further touches would add nothing to the next. */
  readonly #touchedSinceReport = new Set<Touched>();
  #ping: Ping | undefined;
  #confirmedAt = -Infinity;

  constructor(host: Host, incarnation: number) {
    this.#host = host;
    this.#incarnation = incarnation;
    this.#startedAt = host.now();
  }

  /** Every touch before this time has reached a leader, and no newer leader had been elected by then. */
  get confirmedAt(): number {
    return this.#confirmedAt;
  }

  get owesReport(): boolean {
    return this.#ping !== undefined;
  }

  touch(connection: Touched): void {
    if (this.#touchedSinceReport.has(connection)) return;
    this.#touchedSinceReport.add(connection);
    this.#touchedAt.set(connection.sessionId, this.#host.now());
  }

  pinged(ping: Ping): void {
    const { reportedAt, unconfirmedMs } = ping;
    this.#ping = ping;
    if (reportedAt === undefined) return;
    // The leader may have been deposed at any time since a quorum last confirmed it, so that stretch does not count.
    this.#confirmedAt = Math.max(this.#confirmedAt, reportedAt - unconfirmedMs);
    for (const [id, at] of this.#touchedAt) if (at < reportedAt) this.#touchedAt.delete(id);
  }

  /**
   * The answer to the latest ping. A member with unread input cannot say that the sessions that it leaves out were
   * silent, so it then names no ping.
   */
  report(facts: MemberFacts, hasUnreadInput: boolean): Report {
    const { epoch, sentAt: pingedAt } = this.#ping!;
    const now = this.#host.now();
    this.#ping = undefined;
    this.#touchedSinceReport.clear();
    return {
      type: 'report',
      epoch,
      sentAt: now,
      pingedAt: hasUnreadInput ? 0 : pingedAt,
      incarnation: this.#incarnation,
      uptimeMs: now - this.#startedAt,
      touchedSessions: [...this.#touchedAt.keys()],
      ...facts,
    };
  }
}
