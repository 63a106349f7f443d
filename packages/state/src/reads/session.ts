import { Code } from '@rookery/protocol';
import { splitIdentity } from '../access/caller.js';
import type { ReadOperation } from './operation.js';

/** The prefix is matched as text, not by whole names. */
export const getEphemerals: ReadOperation = (tree, request, reply, viewer) => {
  const prefix = request.string();
  const paths = [...tree.ephemerals.of(viewer.sessionId)].map((node) => tree.paths.path(node));
  // ZooKeeper trims the prefix as Java does, of spaces and control characters, to see whether it asks for all.
  reply.strings(
    ['', '/'].includes(prefix.replace(/[^!-\uffff]/g, '')) ? paths : paths.filter((path) => path.startsWith(prefix)),
  );
  return Code.Ok;
};

export const whoAmI: ReadOperation = (_tree, _request, reply, viewer) => {
  reply.vector(viewer.caller.identities.map(splitIdentity), (_, { scheme, id }) =>
    reply.string(scheme).string(scheme === 'digest' ? id.replace(/:.*/s, '') : id),
  );
  return Code.Ok;
};
