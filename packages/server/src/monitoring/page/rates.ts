import type { Counters, MemberView } from './overview.js';

export interface Rates {
  readonly requestsPerSecond: number;
  readonly commitsPerSecond: number;
  /** Time spent waiting for commits, per second. */
  readonly commitMsPerSecond: number;
}

/** Turns each member's totals into rates, by that member's own clock. */
export class RateMeter {
  #last = new Map<number, { counters: Counters; rates: Rates | undefined }>();

  update(members: readonly MemberView[]): void {
    const before = this.#last;
    this.#last = new Map();
    for (const { id, counters } of members) {
      if (counters === undefined) continue;
      const last = before.get(id);
      const isStale = last?.counters.uptimeMs === counters.uptimeMs;
      this.#last.set(id, isStale ? last : { counters, rates: last && ratesBetween(last.counters, counters) });
    }
  }

  of(id: number): Rates | undefined {
    return this.#last.get(id)?.rates;
  }

  /** Undefined until some member has been read twice. */
  total(rate: keyof Rates): number | undefined {
    const known = [...this.#last.values()].flatMap(({ rates }) => rates?.[rate] ?? []);
    return known.length === 0 ? undefined : known.reduce((sum, each) => sum + each);
  }
}

/** Undefined across a restart. */
function ratesBetween(before: Counters, after: Counters): Rates | undefined {
  const seconds = (after.uptimeMs - before.uptimeMs) / 1000;
  if (seconds < 0 || after.requests < before.requests || after.commits < before.commits) return undefined;
  return {
    requestsPerSecond: (after.requests - before.requests) / seconds,
    commitsPerSecond: (after.commits - before.commits) / seconds,
    commitMsPerSecond: (after.commitSumMs - before.commitSumMs) / seconds,
  };
}
