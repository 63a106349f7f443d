import { type AclEntry, Code, Perm, writeAcl } from '@rookery/protocol';
import { accessTo, findForRead, type ReadOperation } from './operation.js';

/** A password's hash can be attacked offline, so only an admin sees it. */
export const masked = (entry: AclEntry): AclEntry =>
  entry.scheme === 'digest' ? { ...entry, id: entry.id.replace(/:.*/s, ':x') } : entry;

export const getAcl: ReadOperation = (tree, request, reply, viewer) => {
  const node = findForRead(tree, request.string());
  const code = accessTo(tree, node, viewer, Perm.Read | Perm.Admin);
  if (code !== Code.Ok) return code;
  const acl = tree.acl(node);
  writeAcl(reply, viewer.caller.may(Perm.Admin, acl) ? acl.entries() : acl.entries().map(masked));
  tree.writeStat(node, reply);
  return Code.Ok;
};
