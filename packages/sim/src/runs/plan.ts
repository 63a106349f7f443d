import { MAX_COUNTER } from '@rookery/protocol';
import type { ClusterOptions } from '../cluster.js';
import { Random } from '../world/random.js';

/**
 * - `storm`: any faults.
 * - `calm`: the leader is lost again and again, and no client of another member may notice.
 * - `duel`: leaders are struck as they are elected, so that logs diverge.
 * - `lapses`: members stall and restart while clients abandon their sessions, so that expiries are close calls.
 */
export type Theme = 'storm' | 'calm' | 'duel' | 'lapses';
const THEMES: readonly Theme[] = ['calm', 'duel', 'lapses', 'lapses', ...Array<Theme>(6).fill('storm')];

/** What a seed decides before its run starts. */
export interface Plan {
  readonly options: ClusterOptions;
  readonly theme: Theme;
  readonly durationMs: number;
  readonly actors: number;
  /** The mean pause between one client's bursts of requests, and between faults. */
  readonly thinkMs: number;
  readonly faultEveryMs: number;
  readonly maxValueBytes: number;
  /** Whether clients have identities, and give their nodes ACLs that deny. */
  readonly hasAcls: boolean;
  readonly hasQuotas: boolean;
  /** Whether the members start from a ZooKeeper ensemble's data, and not empty. */
  readonly isImported: boolean;
  readonly mixesReleases: boolean;
}

const LONG_SHARE = 0.005;

const smallCloseLimits = (nodes: number) => ({
  atomic: { nodes, bytes: Infinity },
  step: { nodes: 1, bytes: Infinity },
});

/** Times are multiples of the heartbeat, since the number of heartbeats decides how much CPU a run takes. */
export function planFor(seed: number): Plan {
  const random = new Random(~seed);
  const theme = random.pick(THEMES);
  const isCalm = theme === 'calm';
  const heartbeatMs = random.pick([20, 50, 100]);
  const electionTimeoutMs = heartbeatMs * random.pick(theme === 'storm' ? [2, 3, 4, 4, 6, 8, 16] : [4, 6]);
  const sessionHeartbeats = theme === 'lapses' ? 9 : random.pick([6, 12, 12, 16, 24]);
  const minSessionTimeoutMs = isCalm ? electionTimeoutMs * 12 + 1000 : heartbeatMs * sessionHeartbeats;
  const slowness = isCalm ? 0.04 : 0.25;
  const hasBigValues = random.chance(0.01);
  const changesMembers = !isCalm && random.chance(0.25);
  const mixesReleases = theme === 'storm' && random.chance(0.2);
  const options: ClusterOptions = {
    seed,
    voters: random.pick(theme === 'storm' ? [1, 3, 3, 3, 3, 3, 5, 5] : [3, 3, 3, 3, 5]),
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
    encodesMessages: random.chance(0.05) || mixesReleases,
    observers: random.chance(0.15) ? 1 : 0,
    joiners: changesMembers ? random.below(3) : 0,
    reconfigEnabled: changesMembers,
    skipAcl: changesMembers || mixesReleases,
    stallChance: !isCalm && heartbeatMs === 100 && random.chance(0.2) ? 0.02 : 0,
    ttlNodesEnabled: random.chance(0.25),
    readOnlyModeEnabled: !isCalm && random.chance(0.25),
    security: { superIdentities: [], enforceQuota: random.chance(0.8) },
    closeLimits: random.chance(0.3) ? smallCloseLimits(1 + random.below(3)) : undefined,
  };
  return {
    options,
    theme,
    durationMs: heartbeatMs * random.between(25, 75) * (random.chance(LONG_SHARE) ? 10 : 1),
    actors: 2 + random.below(3),
    thinkMs: heartbeatMs * random.spread(1.5, 8),
    faultEveryMs: electionTimeoutMs * random.spread(0.5, 4),
    mixesReleases,
    maxValueBytes: hasBigValues ? 600_000 : 0,
    hasAcls: !options.skipAcl && random.chance(0.4),
    hasQuotas: random.chance(0.3),
    isImported: random.chance(0.15),
  };
}
