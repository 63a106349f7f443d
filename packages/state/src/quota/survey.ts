import { Reader, Writer } from '@rookery/protocol';
import type { NodeState } from '../prepare/node-state.js';
import { Field, NO_NODE, type NodeId } from '../tree/rows.js';
import type { Tree } from '../tree/tree.js';
import { governedBy, type Limits, LIMITS_SUFFIX, NO_LIMITS, parseLimits, QUOTA_PATH, type Usage } from './format.js';

/** The tree with some changes on top. */
export interface View {
  node(path: string): Readonly<NodeState> | undefined;
  /** Every path at or below `root` where it may differ from the tree. Some may repeat. */
  changedWithin(root: string): string[];
}

function visitSubtree(tree: Tree, root: string, visit: (node: NodeId) => void): void {
  const top = tree.find(root);
  if (top === NO_NODE) return;
  visit(top);
  tree.children.visitDescendants(top, visit);
}

/** The limits in the tree, by the root of the subtree that they govern. */
export function findLimits(tree: Tree): Map<string, Limits> {
  const found = new Map<string, Limits>();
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

/** Counts the nodes at and below `root`, and the bytes of their data. */
export function measure(tree: Tree, view: View, root: string): Usage {
  const usage = { count: 0, bytes: 0 };
  const add = (sign: number, bytes: number): void => {
    usage.count += sign;
    usage.bytes += sign * bytes;
  };
  visitSubtree(tree, root, (node) => add(+1, tree.rows.int(node, Field.DataLength)));
  for (const path of new Set(view.changedWithin(root))) {
    const [before, after] = [tree.find(path), view.node(path)];
    if (before !== NO_NODE) add(-1, tree.rows.int(before, Field.DataLength));
    if (after !== undefined) add(+1, after.dataLength);
  }
  return usage;
}
