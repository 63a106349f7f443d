/**
 * The buckets' upper bounds. They range from the sync of a fast disk to a stall that is long enough to expire sessions.
 */
export const BOUNDS_MS = [0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, Infinity];

/** Unlike prom-client's, it takes a whole batch in one observation, and counts from before that library is loaded. */
export class Histogram {
  /** For each bound, how many observations lie between it and the bound before. The counts are not cumulative. */
  readonly counts = BOUNDS_MS.map(() => 0);
  count = 0;
  sumMs = 0;

  observe(durationMs: number, times = 1): void {
    this.counts[BOUNDS_MS.findIndex((bound) => durationMs <= bound)]! += times;
    this.count += times;
    this.sumMs += durationMs * times;
  }
}
