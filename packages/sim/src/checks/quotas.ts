// The model's account of quotas. The leader keeps running totals; this measures the subtree afresh each time.
import { childPath, parentOf } from '@rookery/protocol';

export const QUOTAS = '/zookeeper/quota';
export const limitsPath = (root: string): string => `${QUOTAS}${root}/zookeeper_limits`;
export const statsPath = (root: string): string => `${QUOTAS}${root}/zookeeper_stats`;

type Lookup = (path: string) => { readonly data: string; readonly children: readonly string[] } | undefined;

/** How many nodes the subtree has, its root included, and how many bytes of data. */
export function usageOf(lookup: Lookup, root: string): { count: number; bytes: number } {
  const node = lookup(root);
  const usage = { count: node === undefined ? 0 : 1, bytes: node?.data.length ?? 0 };
  for (const name of node?.children ?? []) {
    const { count, bytes } = usageOf(lookup, childPath(root, name));
    usage.count += count;
    usage.bytes += bytes;
  }
  return usage;
}

/** Whether a write that adds this much at `path` changes a measure of some quota, and leaves it over its hard limit. */
export function breaksHardLimit(lookup: Lookup, path: string, addedCount: number, addedBytes: number): boolean {
  for (let root = path; root !== '/'; root = parentOf(root)) {
    const limits = lookup(limitsPath(root))?.data;
    if (limits === undefined) continue;
    const breaks = (name: string, used: number, added: number): boolean => {
      const limit = parseInt(limits.split(`${name}HardLimit=`)[1]!);
      return added !== 0 && limit >= 0 && used + added > limit;
    };
    const { count, bytes } = usageOf(lookup, root);
    if (breaks('count', count, addedCount) || breaks('byte', bytes, addedBytes)) return true;
  }
  return false;
}
