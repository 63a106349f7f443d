import type { Zxid } from '@rookery/protocol';
import { STUCK_DISK_TIMEOUTS } from './host.js';
import type { Log } from './log.js';

/** A leader's disk lags if it takes this share of an election timeout longer than a quorum of the others. */
const LAG_TIMEOUTS = 1 / 8;

/**
 * Tells when a leader's disk has stayed much slower than its followers'. The ensemble commits without it meanwhile, but
 * would stall if one more member did. A commit that is ahead of the leader's disk is the proof that others are faster, so
 * disks that all stall together are no reason to change the leader.
 */
export class DiskLag {
  readonly #electionTimeoutMs: number;
  /** A commit point that the leader's disk had not reached, and when that was seen. */
  #awaited: { readonly zxid: Zxid; readonly since: number } | undefined;
  /** Since when every such wait has been long. */
  #laggingSince: number | undefined;

  constructor(electionTimeoutMs: number) {
    this.#electionTimeoutMs = electionTimeoutMs;
  }

  /** Call it at each step. After a true answer, the time starts again. */
  hasLasted({ committedZxid, durableZxid }: Pick<Log, 'committedZxid' | 'durableZxid'>, now: number): boolean {
    const awaited = this.#awaited;
    const isLate = awaited !== undefined && now - awaited.since > this.#electionTimeoutMs * LAG_TIMEOUTS;
    if (isLate) this.#laggingSince ??= awaited.since;
    if (awaited === undefined || durableZxid >= awaited.zxid) {
      this.#awaited = committedZxid > durableZxid ? { zxid: committedZxid, since: now } : undefined;
      if (!isLate || this.#awaited === undefined) this.#laggingSince = undefined;
    }
    if (now - (this.#laggingSince ?? now) < this.#electionTimeoutMs * STUCK_DISK_TIMEOUTS) return false;
    this.#laggingSince = now;
    return true;
  }
}
