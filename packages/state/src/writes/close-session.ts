import type { CloseReason } from '../batch/deltas.js';
import type { Draft } from '../prepare/draft.js';
import { deleteBudget } from './operation.js';

/** Deletes the session's ephemerals, pending ones included. False if it has more than one txn can take. */
export function prepareCloseSession(draft: Draft, sessionId: bigint, reason: CloseReason): boolean {
  const mayDeleteMore = deleteBudget(draft);
  let deleted = 0;
  let final = true;
  for (const path of draft.pending.possibleEphemerals(sessionId)) {
    const node = draft.node(path);
    if (node?.owner !== sessionId) continue;
    final = mayDeleteMore(deleted++);
    if (!final) break;
    draft.remove(path, node);
  }
  draft.batch.closeSession(sessionId, reason, final);
  return final;
}
