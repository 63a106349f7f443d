import type { CloseReason } from '../batch/deltas.js';
import type { Draft } from '../prepare/draft.js';
import type { NodeId } from '../tree/rows.js';
import { deleteBudget, type DeleteLimit, MAX_DELETES_PER_TXN } from './operation.js';

export interface CloseLimits {
  /** A close that fits within this takes one txn. */
  readonly atomic: DeleteLimit;
  /** Any other goes in steps of this size, which leave room in each entry for requests and expiries. */
  readonly step: DeleteLimit;
}

export const CLOSE_LIMITS: CloseLimits = { atomic: MAX_DELETES_PER_TXN, step: { nodes: 2000, bytes: 256 << 10 } };

/** Deletes a session's ephemerals, pending ones included, in as many txns as that takes. */
export class SessionClose {
  readonly #sessionId: bigint;
  readonly #reason: CloseReason;
  readonly #limits: CloseLimits;
  /** Where the last txn stopped. Starting over would go through all its deletes again, which are still pending. */
  #unfinished: Iterator<NodeId | string, void> | undefined;

  constructor(sessionId: bigint, reason: CloseReason, limits = CLOSE_LIMITS) {
    this.#sessionId = sessionId;
    this.#reason = reason;
    this.#limits = limits;
  }

  /** Makes the next txn. True if that is the last. */
  prepare(draft: Draft): boolean {
    const final = this.#deleteSome(draft);
    draft.batch.closeSession(this.#sessionId, this.#reason, final);
    return final;
  }

  #deleteSome(draft: Draft): boolean {
    const { atomic, step } = this.#limits;
    const { tree } = draft.pending;
    const fewestOwned = tree.ephemerals.countOf(this.#sessionId) - draft.changeCount;
    const mayBeAtomic = this.#unfinished === undefined && fewestOwned <= atomic.nodes;
    const mayDeleteMore = deleteBudget(draft, mayBeAtomic ? atomic : step);
    let deleted = 0;
    // A search that is resumed can miss nodes that have moved since, so only a new search shows that none is left.
    for (const search of [this.#unfinished, draft.pending.possibleEphemerals(this.#sessionId)]) {
      for (let found = search?.next().value; found !== undefined; found = search?.next().value) {
        const path = typeof found === 'string' ? found : tree.paths.path(found);
        const node = draft.node(path, typeof found === 'string' ? undefined : found);
        if (node?.owner !== this.#sessionId) continue;
        this.#unfinished = search;
        if (!mayDeleteMore(deleted++)) return false;
        draft.remove(path, node);
      }
    }
    return true;
  }
}
