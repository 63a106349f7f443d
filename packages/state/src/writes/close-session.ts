import type { CloseReason } from '../batch/deltas.js';
import type { Draft } from '../prepare/draft.js';
import { deleteBudget, MAX_DELETES_PER_TXN } from './operation.js';

/** A close that cannot be atomic goes in steps this small, which leave room in each entry for requests and expiries. */
const DELETES_PER_STEP = { nodes: 2000, bytes: 256 << 10 };

/** Deletes a session's ephemerals, pending ones included, in as many txns as that takes. */
export class SessionClose {
  readonly #sessionId: bigint;
  readonly #reason: CloseReason;
  /** Where the last txn stopped. Starting over would go through all its deletes again, which are still pending. */
  #unfinished: Iterator<string, void> | undefined;

  constructor(sessionId: bigint, reason: CloseReason) {
    this.#sessionId = sessionId;
    this.#reason = reason;
  }

  /** Makes the next txn. True if that is the last. */
  prepare(draft: Draft): boolean {
    const final = this.#deleteSome(draft);
    draft.batch.closeSession(this.#sessionId, this.#reason, final);
    return final;
  }

  #deleteSome(draft: Draft): boolean {
    const fewestOwned = draft.pending.tree.ephemeralsOf(this.#sessionId).size - draft.changeCount;
    const mayBeAtomic = this.#unfinished === undefined && fewestOwned <= MAX_DELETES_PER_TXN.nodes;
    const mayDeleteMore = deleteBudget(draft, mayBeAtomic ? MAX_DELETES_PER_TXN : DELETES_PER_STEP);
    let deleted = 0;
    // A search that is taken up again can miss nodes, so only a new one shows that none is left.
    for (const search of [this.#unfinished, draft.pending.possibleEphemerals(this.#sessionId)]) {
      for (let path = search?.next().value; path !== undefined; path = search?.next().value) {
        const node = draft.node(path);
        if (node?.owner !== this.#sessionId) continue;
        this.#unfinished = search;
        if (!mayDeleteMore(deleted++)) return false;
        draft.remove(path, node);
      }
    }
    return true;
  }
}
