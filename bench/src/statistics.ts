export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

export function median(values: readonly number[]): number {
  if (values.length === 0) throw new RangeError('nothing was measured');
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

/** Each doubling of the value is cut into 2^7 buckets, so a percentile is off by less than 1%. */
const PRECISION_BITS = 7;
const MAX_MICROS = 2 ** 31 - 1;

/** Durations, in fixed memory and with no allocation. */
export class Histogram {
  count = 0;
  maxMs = 0;
  readonly #buckets = new Float64Array(32 << PRECISION_BITS);

  record(ms: number): void {
    const micros = Math.min(ms * 1000, MAX_MICROS) | 0;
    const shift = Math.max(0, 31 - PRECISION_BITS - Math.clz32(micros));
    this.#buckets[(shift << PRECISION_BITS) + (micros >> shift)]!++;
    this.count++;
    if (ms > this.maxMs) this.maxMs = ms;
  }

  /** The duration that `percent` of those recorded do not exceed. */
  percentileMs(percent: number): number {
    if (this.count === 0) throw new RangeError('nothing was measured');
    let left = Math.max(1, Math.ceil((this.count * percent) / 100));
    const bucket = this.#buckets.findIndex((count) => (left -= count) <= 0);
    const shift = Math.max(0, (bucket >> PRECISION_BITS) - 1);
    const middleMicros = (bucket - (shift << PRECISION_BITS) + 0.5) * 2 ** shift;
    return Math.min(middleMicros / 1000, this.maxMs);
  }
}

/** How long `work` takes, in ms. */
export async function timeMs(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}
