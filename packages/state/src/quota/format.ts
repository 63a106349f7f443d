import { isWithin, parentOf } from '@rookery/protocol';

// How zkCli lays out a quota on /a/b: the nodes zookeeper_limits and zookeeper_stats, in /zookeeper/quota/a/b.

export const QUOTA_PATH = '/zookeeper/quota';
export const LIMITS_SUFFIX = '/zookeeper_limits';
export const STATS_SUFFIX = '/zookeeper_stats';

export interface Usage {
  readonly count: number;
  readonly bytes: number;
}

/** Infinity where there is none. */
export interface Limits {
  readonly soft: Usage;
  readonly hard: Usage;
}

const MAX_LIMITS_BYTES = 1024;
const UNLIMITED: Usage = { count: Infinity, bytes: Infinity };
export const NO_LIMITS: Limits = { soft: UNLIMITED, hard: UNLIMITED };

/** The subtree that `path` is the limits or stats node of, if it is one. A quota cannot cover the quotas themselves. */
export function governedBy(path: string): string | undefined {
  if (!isWithin(path, QUOTA_PATH) || !(path.endsWith(LIMITS_SUFFIX) || path.endsWith(STATS_SUFFIX))) return undefined;
  const root = parentOf(path).slice(QUOTA_PATH.length);
  return root === '' || isWithin(root, '/zookeeper') ? undefined : root;
}

/** Reads `count=5,bytes=-1=;byteHardLimit=90;countHardLimit=-1`, any part of which may be missing. */
export function parseLimits(data: Buffer): Limits | undefined {
  if (data.length > MAX_LIMITS_BYTES) return undefined;
  const limits = new Map<string, number>();
  for (const pair of data.toString().match(/[^,;]+/g) ?? []) {
    const [, name, value] = /^(count|bytes|countHardLimit|byteHardLimit)=(-?\d+)=?$/.exec(pair.trim()) ?? [];
    if (name === undefined) return undefined;
    limits.set(name, Number(value) < 0 ? Infinity : Number(value));
  }
  const limit = (name: string): number => limits.get(name) ?? Infinity;
  return {
    soft: { count: limit('count'), bytes: limit('bytes') },
    hard: { count: limit('countHardLimit'), bytes: limit('byteHardLimit') },
  };
}

export const formatUsage = ({ count, bytes }: Usage): Buffer => Buffer.from(`count=${count},bytes=${bytes}`);
