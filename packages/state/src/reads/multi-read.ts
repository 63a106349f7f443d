import {
  Code,
  MalformedError,
  Op,
  readMultiHeader,
  writeMultiEnd,
  writeMultiError,
  writeMultiHeader,
} from '@rookery/protocol';
import { getChildren } from './children.js';
import { getData } from './data.js';
import type { ReadOperation, Viewer } from './operation.js';

/**
 * A small request can name a large node many times. The whole multiRead is refused if its reply exceeds this plus the
 * tree's largest value.
 */
export const MAX_MULTI_READ_BYTES = 16 << 20;

const STEPS = new Map<number, ReadOperation>([
  [Op.GetData, getData],
  [Op.GetChildren, getChildren],
]);

/** Each read succeeds or fails by itself. As in ZooKeeper, none of them sets a watch. */
export const multiRead: ReadOperation = (tree, request, reply, { caller, sessionId }) => {
  const viewer: Viewer = { caller, sessionId, watchData() {}, watchChildren() {} };
  const limitBytes = reply.length + MAX_MULTI_READ_BYTES + tree.largestValueBytes;
  for (let header = readMultiHeader(request); !header.done; header = readMultiHeader(request)) {
    const read = STEPS.get(header.op);
    if (read === undefined) throw new MalformedError(`opcode ${header.op} cannot be part of a multiRead`);
    const start = reply.length;
    const code = read(tree, request, writeMultiHeader(reply, header.op, Code.Ok), viewer);
    if (reply.length > limitBytes) return Code.BadArguments;
    if (code === Code.Ok) continue;
    reply.truncate(start);
    writeMultiError(reply, code);
  }
  writeMultiEnd(reply);
  return Code.Ok;
};
