import { Op, type Reader } from '@rookery/protocol';
import { NO_NODE, type Tree } from '@rookery/state';

/** Up to this size a value is not worth weighing exactly: a full pipeline of them is still within its limit in bytes. */
export const SMALL_VALUE_BYTES = 4 << 10;

/**
 * The size of the value that a light read would return if it ran now, or a small upper bound of it. The request is
 * left unread.
 */
export function valueBytesOf(tree: Tree, opcode: number, { bytes, at, end }: Reader): number {
  if (opcode !== Op.GetData) return 0;
  if (tree.largestValueBytes <= SMALL_VALUE_BYTES) return tree.largestValueBytes;
  // A malformed request is refused in its turn, not here.
  if (end - at < 4) return 0;
  const pathBytes = bytes.view.getInt32(at);
  if (pathBytes < 0 || pathBytes > end - at - 4) return 0;
  const node = tree.find(bytes.buffer.toString('utf8', at + 4, at + 4 + pathBytes) || '/');
  return node === NO_NODE ? 0 : Math.max(tree.dataLength(node), 0);
}
