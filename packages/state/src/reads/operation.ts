import { Code, type Reader, type Writer } from '@rookery/protocol';
import type { Caller } from '../access/caller.js';
import { NO_NODE, type NodeId } from '../tree/rows.js';
import type { Tree } from '../tree/tree.js';

/** The connection that reads. */
export interface Viewer {
  readonly caller: Caller;
  readonly sessionId: bigint;
  watchData(path: string): void;
  watchChildren(path: string): void;
}

/**
 * Answers from the committed tree. On Ok the reply's body is in `reply`; on any other code the caller takes back what
 * was written. Throws `MalformedError` on a request that cannot be decoded.
 */
export type ReadOperation = (tree: Tree, request: Reader, reply: Writer, viewer: Viewer) => Code;

/** In reads, ZooKeeper takes the empty path for the root. */
export const findForRead = (tree: Tree, path: string): NodeId => tree.find(path || '/');

export function accessTo(tree: Tree, node: NodeId, viewer: Viewer, perms: number): Code {
  if (node === NO_NODE) return Code.NoNode;
  return viewer.caller.may(perms, tree.acl(node)) ? Code.Ok : Code.NoAuth;
}
