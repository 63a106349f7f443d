import { childPath, Code, nameOf, Perm, Reader } from '@rookery/protocol';
import { NO_NODE, type NodeId } from '../tree/rows.js';
import type { Tree } from '../tree/tree.js';
import { accessTo, findForRead, type ReadOperation } from './operation.js';

const MAX_PAGE_BYTES = 512 << 10;

function childrenReader(withStat: boolean): ReadOperation {
  return (tree, request, reply, viewer) => {
    const path = request.string();
    const watch = request.bool();
    const node = findForRead(tree, path);
    const code = accessTo(tree, node, viewer, Perm.Read);
    if (code !== Code.Ok) return code;
    if (watch) viewer.watchChildren(path);
    tree.childNames.writeAll(node, tree.childCount(node), reply);
    if (withStat) tree.writeStat(node, reply);
    return Code.Ok;
  };
}

export const getChildren = childrenReader(false);
export const getChildren2 = childrenReader(true);

export const getAllChildrenNumber: ReadOperation = (tree, request, reply, viewer) => {
  const path = request.string();
  const node = findForRead(tree, path);
  const code = accessTo(tree, node, viewer, Perm.Read);
  if (code === Code.Ok) reply.int(tree.totals.descendants(node));
  return code;
};

/**
 * The token names the last child of the previous page, which is looked up directly. If that child has been deleted, the
 * siblings are scanned for the first one that was created after it.
 */
function firstAfter(tree: Tree, parent: NodeId, token: Reader): NodeId {
  const czxid = token.long();
  const birth = token.int();
  const name = token.string();
  const named = name === '' || name.includes('/') ? NO_NODE : tree.find(childPath(tree.paths.path(parent), name));
  let child =
    named !== NO_NODE && tree.children.compare(named, czxid, birth) === 0 ? named : tree.children.first(parent);
  while (child !== NO_NODE && tree.children.compare(child, czxid, birth) <= 0)
    child = tree.children.next(parent, child);
  return child;
}

export const getChildrenPage: ReadOperation = (tree, request, reply, viewer) => {
  const parent = findForRead(tree, request.string());
  const after = request.buffer();
  const limit = request.int();
  if (limit < 1) return Code.BadArguments;
  const code = accessTo(tree, parent, viewer, Perm.Read);
  if (code !== Code.Ok) return code;
  const first = after === null ? tree.children.first(parent) : firstAfter(tree, parent, Reader.of(after));
  const last = tree.childNames.writeSome(parent, first, reply, limit, MAX_PAGE_BYTES);
  if (last === NO_NODE || last === tree.children.last(parent)) {
    reply.buffer(null);
  } else {
    const token = reply.beginFrame();
    reply.long(tree.czxid(last)).int(tree.birth(last));
    reply.string(nameOf(tree.paths.path(last))).endFrame(token);
  }
  return Code.Ok;
};
