import type { AclEntry, Client, NodeData } from '@rookery/client';
import { isWithin } from '@rookery/protocol';
import { codeOf } from '../failure.js';
import { type Visit, walk, type WalkOptions } from './walk.js';

/** How much data is asked for at once. */
const BATCH_BYTES = 8 << 20;

/** What is copied of a node. */
export interface Content {
  readonly path: string;
  readonly isUnreadable?: false;
  readonly data: Buffer | null;
  /** Undefined if ACLs were left out. */
  readonly acl: readonly AclEntry[] | undefined;
  readonly isEphemeral: boolean;
}

export type Entry = Content | { readonly path: string; readonly isUnreadable: true };

/** A subtree from an ensemble or a dump: the root first, then depth first. */
export interface Source {
  readonly root: string;
  readonly batches: AsyncIterable<Entry[]>;
}

export const isSameData = (a: Buffer | null, b: Buffer | null): boolean => (a && b ? a.equals(b) : a === b);

/** Where a path lies once its subtree has moved from one root to another. */
export function rebase(path: string, from: string, to: string): string {
  if (path === from) return to;
  return (to === '/' ? '' : to) + (from === '/' ? path : path.slice(from.length));
}

/** Cuts visits into runs whose data fits in memory. */
export function* runsOf(visits: readonly Visit[]): Generator<Visit[]> {
  let [start, bytes] = [0, 0];
  for (const [i, { stat }] of visits.entries()) {
    bytes += stat?.dataLength ?? 0;
    if (bytes < BATCH_BYTES && i < visits.length - 1) continue;
    yield visits.slice(start, i + 1);
    [start, bytes] = [i + 1, 0];
  }
}

/** Undefined if the node has vanished. */
export async function entryOf(zk: Client, visit: Visit): Promise<Entry | undefined> {
  const { path } = visit;
  let { stat, acl } = visit;
  if (stat === undefined) return { path, isUnreadable: true };
  try {
    let node: NodeData = await zk.get(path);
    // New data must not be paired with the ACL of an earlier node or time, which may be more open.
    while (acl !== undefined && (node.stat.czxid !== stat.czxid || node.stat.aversion !== stat.aversion)) {
      [{ acl, stat }, node] = await Promise.all([zk.getAcl(path), zk.get(path)]);
    }
    return { path, data: node.data, acl, isEphemeral: node.stat.ephemeralOwner !== 0n };
  } catch (error) {
    const code = codeOf(error);
    if (visit.depth === 0 || (code !== 'NO_NODE' && code !== 'NO_AUTH')) throw error;
    return code === 'NO_AUTH' ? { path, isUnreadable: true } : undefined;
  }
}

/** A walk with the data. No node comes without its parent. */
export async function* contentsOf(zk: Client, root: string, options: WalkOptions): AsyncGenerator<Entry[]> {
  let leftOut: string | undefined;
  for await (const visits of walk(zk, root, options)) {
    for (const run of runsOf(visits)) {
      const entries = await Promise.all(run.map((visit) => entryOf(zk, visit)));
      yield entries.filter((entry, i): entry is Entry => {
        const { path } = run[i]!;
        if (leftOut !== undefined && isWithin(path, leftOut)) return false;
        leftOut = entry === undefined || entry.isUnreadable || entry.isEphemeral ? path : undefined;
        return entry !== undefined;
      });
    }
  }
}
