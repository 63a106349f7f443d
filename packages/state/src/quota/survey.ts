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

/** A subtree's nodes, the root included, and the bytes of their data. */
export function usageInTree(tree: Tree, root: string): Usage {
  const node = tree.find(root);
  if (node === NO_NODE) return { count: 0, bytes: 0 };
  return { count: tree.totals.descendants(node) + 1, bytes: tree.totals.dataBytes(node) };
}

/** It looks through all of the view's changes. */
export function usageInView(tree: Tree, view: View, root: string): Usage {
  let { count, bytes } = usageInTree(tree, root);
  for (const path of new Map(view.changedWithin(root).map((one) => [mapKeyOf(one), one])).values()) {
    const [before, after] = [tree.find(path), view.node(path)];
    count += Number(after !== undefined) - Number(before !== NO_NODE);
    bytes += (after?.dataLength ?? 0) - (before === NO_NODE ? 0 : tree.dataLength(before));
  }
  return { count, bytes };
}
