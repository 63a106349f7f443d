import type { Zxid } from '@rookery/protocol';
import { STUCK_DISK_TIMEOUTS } from './host.js';
import type { Log } from './log.js';

/** A leader's disk lags if it takes this share of an election timeout longer than another voter's. */
const LAG_TIMEOUTS = 1 / 8;

/**
 * Tells when a leader's disk has stayed much slower than its followers'. The ensemble commits without it meanwhile, but
 * stalls if one more member is away. The leader is compared with the others, so disks that all stall together are no
 * reason to change it.
 */
export class DiskLag {
  readonly #electionTimeoutMs: number;
  /** A zxid that was on another voter's disk and not on the leader's, and when that was seen. */
  #awaited: { readonly zxid: Zxid; readonly since: number } | undefined;
  /** Since when every such wait has been long. */
  #laggingSince: number | undefined;

  constructor(electionTimeoutMs: number) {
    this.#electionTimeoutMs = electionTimeoutMs;
  }

  /** Call it at each step. After a true answer, the time starts again. */
  hasLasted(log: Pick<Log, 'durableZxid' | 'writeMs' | 'writingSince'>, furthestZxid: Zxid, now: number): boolean {
    const { durableZxid, writeMs, writingSince = now } = log;
    const lagMs = this.#electionTimeoutMs * LAG_TIMEOUTS;
    const awaited = this.#awaited;
    // A leader with a backlog of quick writes is only busy, and its successor would be as busy.
    const isSlow = Math.max(writeMs, now - writingSince) > lagMs;
    const isLate = isSlow && awaited !== undefined && now - awaited.since > lagMs;
    if (isLate) this.#laggingSince ??= awaited.since;
    if (awaited === undefined || durableZxid >= awaited.zxid) {
      this.#awaited = furthestZxid > durableZxid ? { zxid: furthestZxid, since: now } : undefined;
      if (!isLate || this.#awaited === undefined) this.#laggingSince = undefined;
    }
    if (!isSlow) this.#laggingSince = undefined;
    if (now - (this.#laggingSince ?? now) < this.#electionTimeoutMs * STUCK_DISK_TIMEOUTS) return false;
    this.#laggingSince = now;
    return true;
  }
}
