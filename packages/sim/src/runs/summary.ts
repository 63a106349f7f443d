import { checkDeterminism, runSeed } from './run.js';

/** One seed in this many is also run twice with a trace. */
const REPLAYED_EVERY = 500;

export interface Reached {
  times: number;
  seeds: number;
}

/** What some seeds came to. */
export class Summary {
  seeds = 0;
  readonly failures: { seed: number; message: string }[] = [];
  readonly reached = new Map<string, Reached>();

  static of(firstSeed: number, count: number): Summary {
    const summary = new Summary();
    for (let seed = firstSeed; seed < firstSeed + count; seed++, summary.seeds++) {
      try {
        for (const [name, times] of runSeed(seed)) summary.#reach(name, { times, seeds: 1 });
        if (seed % REPLAYED_EVERY === 0) checkDeterminism(seed);
      } catch (error) {
        summary.failures.push({ seed, message: String(error) });
      }
    }
    return summary;
  }

  add({ seeds, failures, reached }: Summary): void {
    this.seeds += seeds;
    this.failures.push(...failures);
    for (const [name, each] of reached) this.#reach(name, each);
  }

  #reach(name: string, { times, seeds }: Reached): void {
    const before = this.reached.get(name) ?? { times: 0, seeds: 0 };
    this.reached.set(name, { times: before.times + times, seeds: before.seeds + seeds });
  }
}
