import { Op, type Reader } from '@rookery/protocol';
import { NO_NODE, type NodeId, type Tree } from '@rookery/state';

/** Up to this size a value is not worth weighing exactly: a full pipeline of them is still within its limit in bytes. */
export const SMALL_VALUE_BYTES = 4 << 10;
/** A reply of more than this waits while its member is short of memory for replies. */
export const LARGE_REPLY_BYTES = 32 << 10;
/** A guess at what a child takes in a listing, since to measure it would cost as much as to answer. */
const CHILD_BYTES = 32;

/** The size of the value that a light read would return if it ran now, or a small upper bound of it. */
export function valueBytesOf(tree: Tree, opcode: number, request: Reader): number {
  if (opcode !== Op.GetData) return 0;
  if (tree.largestValueBytes <= SMALL_VALUE_BYTES) return tree.largestValueBytes;
  const node = nodeOf(tree, request);
  return node === NO_NODE ? 0 : Math.max(tree.dataLength(node), 0);
}

export function mayHaveLargeReply(tree: Tree, opcode: number, request: Reader): boolean {
  if (opcode === Op.MultiRead || opcode === Op.Backup) return true;
  if (opcode !== Op.GetChildren && opcode !== Op.GetChildren2) {
    return valueBytesOf(tree, opcode, request) > LARGE_REPLY_BYTES;
  }
  const node = nodeOf(tree, request);
  return node !== NO_NODE && tree.childCount(node) * CHILD_BYTES > LARGE_REPLY_BYTES;
}

/** It leaves the request unread, and does not throw: a malformed one is refused in its turn. */
function nodeOf(tree: Tree, { bytes, at, end }: Reader): NodeId {
  const pathBytes = end - at < 4 ? -1 : bytes.view.getInt32(at);
  if (pathBytes < 0 || pathBytes > end - at - 4) return NO_NODE;
  return tree.find(bytes.buffer.toString('utf8', at + 4, at + 4 + pathBytes) || '/');
}
