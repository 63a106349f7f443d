import type { Zxid } from '@rookery/protocol';

/**
 * Marks a starting state that came from outside the ensemble, by import or restore. Members may start from different
 * ones, so it is like an uncommitted first entry: it counts in elections, it matches no leader's log until that leader's
 * snapshot has proved the same or replaced it, and it is committed with the first entry that follows it.
 */
export interface Provisional {
  /** Its last txn. States can share a later zxid, the start of an epoch, and then this says which holds more. */
  readonly lastTxnZxid: Zxid;
  /** The member knows how far the history reached, but does not hold it. It can vote, and cannot lead. */
  readonly isPartial: boolean;
}
