import { Code, Perm } from '@rookery/protocol';
import { writeStat } from '../tree/node-state.js';
import { readValue, type Value } from '../prepare/value.js';
import { versionMatches, whyMissing, type WriteOperation } from './operation.js';

export const setData: WriteOperation<{ path: string; value: Value; version: number }> = {
  decode: (request) => ({ path: request.string(), value: readValue(request), version: request.int() }),

  prepare(draft, { path, value, version }, { caller }) {
    const node = draft.node(path);
    if (node === undefined) return whyMissing(path);
    if (!caller.may(Perm.Write, node.acl)) return Code.NoAuth;
    if (!versionMatches(version, node.version)) return Code.BadVersion;
    const addedBytes = Math.max(value.length, 0) - node.dataLength;
    const charged = draft.quotas.charge(path, 0, addedBytes, value);
    if (charged !== Code.Ok) return charged;
    if (!draft.claimSpace(addedBytes)) return Code.QuotaExceeded;
    writeStat(draft.reply, draft.setData(path, node, value));
    return Code.Ok;
  },
};
