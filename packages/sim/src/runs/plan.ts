import { MAX_COUNTER } from '@rookery/protocol';
import type { ClusterOptions } from '../cluster.js';
import { Random } from '../world/random.js';

/** What a seed decides before its run starts. */
export interface Plan {
  readonly options: ClusterOptions;
  /** The only faults are losses of the leader, one at a time, and no client of another member may notice. */
  readonly isCalm: boolean;
  readonly durationMs: number;
  readonly actors: number;
  /** The mean pause between one client's bursts of requests, and between faults. */
  readonly thinkMs: number;
  readonly faultEveryMs: number;
  readonly maxValueBytes: number;
}

const LONG_SHARE = 0.01;

/** Times are in heartbeats, since those are what a run costs. */
export function planFor(seed: number): Plan {
  const random = new Random(~seed);
  const isCalm = random.chance(0.1);
  const heartbeatMs = random.pick([20, 50, 100]);
  const electionTimeoutMs = heartbeatMs * random.pick(isCalm ? [4, 6] : [2, 3, 4, 4, 6, 8, 16]);
  const minSessionTimeoutMs = isCalm ? electionTimeoutMs * 12 + 1000 : heartbeatMs * random.pick([6, 12, 12, 16, 24]);
  const slowness = isCalm ? 0.04 : 0.25;
  const hasBigValues = random.chance(0.01);
  const options: ClusterOptions = {
    seed,
    voters: random.pick(isCalm ? [3, 3, 5] : [1, 3, 3, 3, 3, 3, 3, 5, 5, 5]),
    heartbeatMs,
    electionTimeoutMs,
    minSessionTimeoutMs,
    maxSessionTimeoutMs: minSessionTimeoutMs * 2,
    openingCounter: random.chance(0.15) ? MAX_COUNTER - Math.ceil(random.spread(4, 100)) : 0,
    snapshotAfterBytes: Math.ceil(random.spread(2000, 100_000)),
    snapshotsRetained: 1 + random.below(3),
    entriesRetained: isCalm ? Infinity : random.pick([0, 0, 3, 30]),
    logCacheBytes: random.pick([1, 3000, 10_000, 4 << 20]),
    containerCheckIntervalMs: heartbeatMs * 5,
    networkDelayMs: heartbeatMs * random.spread(0.002, slowness),
    diskDelayMs: heartbeatMs * random.spread(0.005, slowness),
    encodesMessages: random.chance(0.05),
    stallChance: !isCalm && heartbeatMs === 100 && random.chance(0.2) ? 0.02 : 0,
  };
  return {
    options,
    isCalm,
    durationMs: heartbeatMs * random.between(30, 90) * (random.chance(LONG_SHARE) ? 10 : 1),
    actors: 2 + random.below(3),
    thinkMs: heartbeatMs * random.spread(1.5, 8),
    faultEveryMs: electionTimeoutMs * random.spread(0.5, 4),
    maxValueBytes: hasBigValues ? 600_000 : 0,
  };
}
