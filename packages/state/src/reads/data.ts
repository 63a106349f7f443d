import { Code, Perm } from '@rookery/protocol';
import { accessTo, findForRead, type ReadOperation } from './operation.js';

export const exists: ReadOperation = (tree, request, reply, viewer) => {
  const path = request.string();
  const watch = request.bool();
  if (path.includes('\0')) return Code.BadArguments;
  const node = findForRead(tree, path);
  const code = accessTo(tree, node, viewer, Perm.Read);
  if (watch && code !== Code.NoAuth) viewer.watchData(path);
  if (code === Code.Ok) tree.writeStat(node, reply);
  return code;
};

export const getData: ReadOperation = (tree, request, reply, viewer) => {
  const path = request.string();
  const watch = request.bool();
  const node = findForRead(tree, path);
  const code = accessTo(tree, node, viewer, Perm.Read);
  if (code !== Code.Ok) return code;
  if (watch) viewer.watchData(path);
  tree.writeData(node, reply);
  tree.writeStat(node, reply);
  return Code.Ok;
};
