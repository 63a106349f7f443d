import { Reader, Writer } from '@rookery/protocol';
import { mapKeyOf, TextMap } from '../text-map.js';
import type { NodeState } from '../tree/node-state.js';
import { NO_NODE, type NodeId } from '../tree/rows.js';
import type { Tree } from '../tree/tree.js';
import { governedBy, type Limits, LIMITS_SUFFIX, NO_LIMITS, parseLimits, QUOTA_PATH, type Usage } from './format.js';

/** The tree with some changes on top. */
export interface View {
  node(path: string): Readonly<NodeState> | undefined;
  /** Every path at or below `root` where it may differ from the tree. Some may repeat. */
  changedWithin(root: string): string[];
  /** How many paths `changedWithin` looks through. */
  readonly changeCount: number;
}

function visitSubtree(tree: Tree, root: string, visit: (node: NodeId) => void): void {
  const top = tree.find(root);
  if (top === NO_NODE) return;
  visit(top);
  tree.children.visitDescendants(top, visit);
}

/** The limits in the tree, by the root of the subtree that they govern. */
export function findLimits(tree: Tree): TextMap<Limits> {
  const found = new TextMap<Limits>();
  visitSubtree(tree, QUOTA_PATH, (node) => {
    const path = tree.paths.path(node);
    const root = governedBy(path);
    if (root === undefined || !path.endsWith(LIMITS_SUFFIX)) return;
    const stored = new Writer();
    tree.writeData(node, stored);
    found.set(root, parseLimits(Reader.of(stored.written()).buffer() ?? Buffer.alloc(0)) ?? NO_LIMITS);
  });
  return found;
}

/** A node that a walk is inside, and the totals from before it. */
interface Entered extends Usage {
  readonly node: NodeId;
}

/** The totals of a subtree of this many nodes are kept, so that nested quotas share one walk. */
const MIN_REMEMBERED_NODES = 64;

/** Counts subtrees' nodes, the root included, and the bytes of their data. It is good until the tree next changes. */
export class Survey {
  readonly #tree: Tree;
  readonly #remembered = new Map<NodeId, Usage>();
  /** The nodes and changes that it has looked at. */
  #steps = 0;

  constructor(tree: Tree) {
    this.#tree = tree;
  }

  ofTree(root: string): Usage {
    return this.#walk(root, Infinity)!;
  }

  /** Undefined if that would take this survey past `maxSteps`. */
  ofView(view: View, root: string, maxSteps: number): Usage | undefined {
    const tree = this.#tree;
    this.#steps += view.changeCount;
    const committed = this.#steps > maxSteps ? undefined : this.#walk(root, maxSteps);
    if (committed === undefined) return undefined;
    let { count, bytes } = committed;
    for (const path of new Map(view.changedWithin(root).map((one) => [mapKeyOf(one), one])).values()) {
      const [before, after] = [tree.find(path), view.node(path)];
      count += Number(after !== undefined) - Number(before !== NO_NODE);
      bytes += (after?.dataLength ?? 0) - (before === NO_NODE ? 0 : tree.dataLength(before));
    }
    return { count, bytes };
  }

  #walk(root: string, maxSteps: number): Usage | undefined {
    const { children } = this.#tree;
    const above: Entered[] = [];
    let [count, bytes] = [0, 0];
    for (let node = this.#tree.find(root); node !== NO_NODE;) {
      if (++this.#steps > maxSteps) return undefined;
      const first = children.first(node);
      const known = first === NO_NODE ? undefined : this.#remembered.get(node);
      const descends = first !== NO_NODE && known === undefined;
      if (descends) above.push({ node, count, bytes });
      count += known?.count ?? 1;
      bytes += known?.bytes ?? this.#tree.dataLength(node);
      node = descends ? first : this.#leave(node, above, count, bytes);
    }
    return { count, bytes };
  }

  /** The node to visit after the subtree of `node`. */
  #leave(node: NodeId, above: Entered[], count: number, bytes: number): NodeId {
    for (let child = node; above.length > 0; child = above.pop()!.node) {
      const parent = above[above.length - 1]!;
      const next = this.#tree.children.next(parent.node, child);
      if (next !== NO_NODE) return next;
      if (count - parent.count >= MIN_REMEMBERED_NODES)
        this.#remembered.set(parent.node, { count: count - parent.count, bytes: bytes - parent.bytes });
    }
    return NO_NODE;
  }
}
