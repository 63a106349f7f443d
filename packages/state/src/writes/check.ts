import { Code, Perm } from '@rookery/protocol';
import { versionMatches, whyMissing, type WriteOperation } from './operation.js';

export const check: WriteOperation<{ path: string; version: number }> = {
  decode: (request) => ({ path: request.string(), version: request.int() }),

  prepare(draft, { path, version }, { caller }) {
    const node = draft.node(path);
    if (node === undefined) return whyMissing(path);
    if (!caller.may(Perm.Read, node.acl)) return Code.NoAuth;
    return versionMatches(version, node.version) ? Code.Ok : Code.BadVersion;
  },
};
