import { STAT_BYTES } from '@rookery/protocol';
import type { Tree } from '../tree/tree.js';

/** What a node takes in a snapshot beside its path and data: its Stat, two lengths and four small numbers. */
export const NODE_OVERHEAD_BYTES = STAT_BYTES + 8 + 16;

/** About how large a snapshot of the tree is. */
export const snapshotBytesOf = (tree: Tree): number =>
  tree.contentBytes + tree.nodeCount * NODE_OVERHEAD_BYTES + tree.acls.bytes;
