import { childPath, nameOf, parentOf, type Stat } from '@rookery/protocol';
import type { NodeData } from '../operations/reads.js';
import { DataStat, NodeStat } from '../stat.js';
import type { Change } from './deliveries.js';

export interface MirroredNode {
  readonly data: Buffer | null;
  /** Without the fields that change with the node's children or ACL, of which the feed says nothing. */
  readonly stat: Omit<Stat, 'cversion' | 'numChildren' | 'pzxid' | 'aversion'>;
}

export interface MirrorChange extends Change {
  /** What the mirror held at the path just before this change. */
  readonly previous: MirroredNode | undefined;
}

/** What a feed gives for a deletion of which it may show only the path. */
const bareStat = (): Stat =>
  new NodeStat({
    czxid: 0,
    mzxid: 0,
    ctime: 0,
    mtime: 0,
    version: 0,
    cversion: 0,
    aversion: 0,
    ephemeralOwner: 0n,
    dataLength: 0,
    numChildren: 0,
    pzxid: 0,
  });

/** The nodes of a mirror, by the application's paths. */
export class Copy {
  readonly #nodes = new Map<string, MirroredNode>();
  readonly #children = new Map<string, Set<string>>();

  get nodes(): ReadonlyMap<string, MirroredNode> {
    return this.#nodes;
  }

  children(path: string): string[] {
    return [...(this.#children.get(path) ?? [])];
  }

  put(path: string, { data, stat }: NodeData): void {
    this.#nodes.set(path, { data, stat: new DataStat(stat) });
    const parent = parentOf(path);
    if (path !== '/') this.#children.set(parent, (this.#children.get(parent) ?? new Set<string>()).add(nameOf(path)));
  }

  /** Returns what that did to the copy, which for the deletion of a node that it never held is nothing. */
  apply(change: Change): MirrorChange[] {
    if (change.type === 'deleted') return this.#delete(change);
    const previous = this.#nodes.get(change.path);
    this.put(change.path, change);
    return [{ ...change, previous }];
  }

  /** A deleted node has no children. Any that are left here had been made unreadable, and went without a word. */
  #delete(change: Change): MirrorChange[] {
    const paths = [change.path];
    for (const path of paths) for (const name of this.#children.get(path) ?? []) paths.push(childPath(path, name));
    return paths.reverse().flatMap((path) => {
      const previous = this.#nodes.get(path);
      if (previous === undefined) return [];
      const siblings = this.#children.get(parentOf(path));
      this.#nodes.delete(path);
      siblings?.delete(nameOf(path));
      if (siblings?.size === 0) this.#children.delete(parentOf(path));
      return [{ ...change, path, stat: path === change.path ? change.stat : bareStat(), previous }];
    });
  }
}
