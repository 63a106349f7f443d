import { runFor, type Shape, type Timing, type Workload } from '../load/load.js';
import { readsAndWrites } from '../load/workloads.js';
import { type Setup, THREE_WARMED } from '../setups.js';
import { type Context, higher, lower, type Scenario } from '../suite.js';
import { createKeys } from '../znodes.js';

export const PIPELINED: Shape = { connections: 30, inFlight: 32 };
export const BRIEF: Timing = { warmUpMs: 1000, measureMs: 2000 };
const THOROUGH: Timing = { warmUpMs: 1500, measureMs: 4000 };
const QUICK: Timing = { warmUpMs: 100, measureMs: 300 };

export const timingOf = ({ quick }: Context, timing: Timing): Timing => (quick ? QUICK : timing);

export interface ThroughputOptions {
  readonly shape?: Shape;
  readonly timing?: Timing;
  readonly setup?: Setup;
  /** How many times the peer's rate, and how many times shorter a p99, Rookery should have. */
  readonly goal?: number;
  readonly p99Goal?: number;
}

type WorkloadFactory = (context: Context) => Promise<Workload>;

/** A steady load for a few seconds. */
export function throughput(
  name: string,
  title: string,
  makeWorkload: WorkloadFactory,
  { shape = PIPELINED, timing = THOROUGH, setup = THREE_WARMED, goal, p99Goal }: ThroughputOptions = {},
): Scenario {
  return {
    name,
    title,
    setup,
    measures: [higher('perSecond', 'requests/s', goal), ...(p99Goal ? [lower('p99Ms', 'p99, ms', p99Goal)] : [])],
    run: async (context) => runFor(context, shape, await makeWorkload(context), timingOf(context, timing)),
  };
}

/** getData and setData on random keys. */
export function mix(readPercent: number, valueBytes = 100, count = 1000): WorkloadFactory {
  return async (context) => readsAndWrites(await createKeys(context, { valueBytes, count }), readPercent);
}
