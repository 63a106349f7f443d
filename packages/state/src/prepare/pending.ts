import { invariant, isWithin, type Zxid } from '@rookery/protocol';
import { snapshotBytesOf } from '../snapshot/size.js';
import { TextMap } from '../text-map.js';
import { NO_NODE, type NodeId } from '../tree/rows.js';
import type { Tree } from '../tree/tree.js';
import type { NodeState } from '../tree/node-state.js';

/** The changes of one log entry. Null stands for a deleted node. */
interface Layer {
  readonly nodes: TextMap<Readonly<NodeState> | null>;
  readonly ephemerals: Map<bigint, string[]>;
  /** What it adds to a snapshot. */
  growthBytes: number;
  lastZxid: Zxid;
}

const newLayer = (): Layer => ({ nodes: new TextMap(), ephemerals: new Map(), growthBytes: 0, lastZxid: Infinity });

/** The leader's view of the tree: the applied nodes, overlaid with the changes that it has proposed and not yet applied. */
export class Pending {
  readonly tree: Tree;
  /** Newest first, so the first is the entry being built. An applied entry's layer is dropped whole. */
  readonly #layers = [newLayer()];

  constructor(tree: Tree) {
    this.tree = tree;
  }

  /** `inTree` spares a look-up, if the caller knows which applied node has the path. */
  node(path: string, inTree?: NodeId): Readonly<NodeState> | undefined {
    for (const layer of this.#layers) {
      const found = layer.nodes.get(path);
      if (found !== undefined) return found ?? undefined;
    }
    const node = inTree ?? this.tree.find(path);
    return node === NO_NODE ? undefined : this.tree.stateOf(node);
  }

  put(path: string, node: Readonly<NodeState> | null): void {
    const { nodes, ephemerals } = this.#layers[0]!;
    nodes.set(path, node);
    if (node === null || node.owner === 0n) return;
    const owned = ephemerals.get(node.owner);
    if (owned === undefined) ephemerals.set(node.owner, [path]);
    else owned.push(path);
  }

  /** About how large a snapshot will be once all this is applied. */
  get snapshotBytes(): number {
    let bytes = snapshotBytesOf(this.tree);
    for (const layer of this.#layers) bytes += layer.growthBytes;
    return bytes;
  }

  grow(bytes: number): void {
    this.#layers[0]!.growthBytes += bytes;
  }

  /** Every node that the session may own, by its id if it is applied. One may repeat, or have been deleted, or belong to another session by now. */
  *possibleEphemerals(sessionId: bigint): Generator<NodeId | string, void> {
    yield* this.tree.ephemerals.of(sessionId);
    for (const layer of this.#layers) yield* layer.ephemerals.get(sessionId) ?? [];
  }

  get changeCount(): number {
    return this.#layers.reduce((sum, layer) => sum + layer.nodes.size, 0);
  }

  /** Every path at or below `root` that has a change that is not yet applied. */
  changedWithin(root: string): string[] {
    return this.#layers.flatMap((layer) => layer.nodes.keys().filter((path) => isWithin(path, root)));
  }

  /** Ends the entry being built. */
  seal(lastZxid: Zxid): void {
    invariant(lastZxid > (this.#layers[1]?.lastZxid ?? 0), 'entries are sealed in the order of their zxids');
    this.#layers[0]!.lastZxid = lastZxid;
    this.#layers.unshift(newLayer());
  }

  dropThrough(appliedZxid: Zxid): void {
    while (this.#layers.at(-1)!.lastZxid <= appliedZxid) this.#layers.pop();
  }
}
