import { parentOf } from '@rookery/protocol';
import { formatUsage, governedBy, STATS_SUFFIX } from '@rookery/state';
import type { DataNode, DataTree } from './data-tree.js';

/** ZooKeeper changes a quota's stats node with no txn, and so counts afresh whenever it loads its files. */
export function recountQuotas({ nodes }: DataTree): void {
  const usages = new Map<string, { stats: DataNode; count: number; bytes: number }>();
  for (const [path, stats] of nodes) {
    const root = path.endsWith(STATS_SUFFIX) ? governedBy(path) : undefined;
    if (root !== undefined) usages.set(root, { stats, count: 0, bytes: 0 });
  }
  if (usages.size === 0) return;
  for (const [path, { data }] of nodes) {
    for (let root = path; root !== '/'; root = parentOf(root)) {
      const usage = usages.get(root);
      if (usage === undefined) continue;
      usage.count++;
      usage.bytes += data?.length ?? 0;
    }
  }
  for (const usage of usages.values()) usage.stats.data = formatUsage(usage);
}
