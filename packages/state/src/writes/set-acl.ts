import { type AclEntry, Code, isValidPath, Perm } from '@rookery/protocol';
import { readRequestedAcl, resolveAcl } from '../access/requested-acl.js';
import { writeStat } from '../tree/node-state.js';
import { versionMatches, type WriteOperation } from './operation.js';

export const setAcl: WriteOperation<{ path: string; acl: readonly AclEntry[]; aversion: number }> = {
  decode: (request) => ({ path: request.string(), acl: readRequestedAcl(request), aversion: request.int() }),

  prepare(draft, op, { caller }) {
    if (!isValidPath(op.path)) return Code.BadArguments;
    const acl = resolveAcl(op.acl, caller);
    if (acl === undefined) return Code.InvalidAcl;
    const node = draft.node(op.path);
    if (node === undefined) return Code.NoNode;
    if (!caller.may(Perm.Admin, node.acl)) return Code.NoAuth;
    if (!versionMatches(op.aversion, node.aversion)) return Code.BadVersion;
    if (!draft.claimSpace(draft.bytesToStore(acl))) return Code.QuotaExceeded;
    writeStat(draft.reply, draft.setAcl(op.path, node, acl));
    return Code.Ok;
  },
};
