import { Code, parentOf, Perm } from '@rookery/protocol';
import { SYSTEM_PATHS } from '../system-nodes.js';
import { hasParentPart, versionMatches, type WriteOperation } from './operation.js';

export const deleteNode: WriteOperation<{ path: string; version: number }> = {
  decode: (request) => ({ path: request.string(), version: request.int() }),

  prepare(draft, { path, version }, { caller }) {
    if (!hasParentPart(path) || SYSTEM_PATHS.includes(path)) return Code.BadArguments;
    const parent = draft.node(parentOf(path));
    if (parent === undefined) return Code.NoNode;
    if (!caller.may(Perm.Delete, parent.acl)) return Code.NoAuth;
    const node = draft.node(path);
    if (node === undefined) return Code.NoNode;
    if (!versionMatches(version, node.version)) return Code.BadVersion;
    if (node.childCount > 0) return Code.NotEmpty;
    draft.remove(path, node, parent);
    return Code.Ok;
  },
};
