import { EventType, type FeedChange, Reader, readStat, type Stat, type Zxid } from '@rookery/protocol';
import { BatchReader, Kind, NO_INCARNATION } from '@rookery/state';
import type { Committed, Ledger } from './ledger.js';

type Delta = NonNullable<ReturnType<BatchReader['next']>>;

export interface Txn {
  readonly zxid: Zxid;
  readonly committed: Committed;
  /** Whether the leader made it for no request. */
  readonly isOwn: boolean;
  readonly changes: FeedChange[];
  /** The deltas that change no node's data or existence. */
  readonly others: Delta[];
}

const CHANGE_TYPES = {
  [Kind.Create]: EventType.Created,
  [Kind.SetData]: EventType.DataChanged,
  [Kind.Delete]: EventType.Deleted,
};

/** The committed log, decoded. */
export function txnsOf(ledger: Ledger): Txn[] {
  const txns: Txn[] = [];
  const reader = new Reader();
  for (const committed of ledger.committed) {
    const batch = new BatchReader(committed.entry.payload, committed.entry.lastZxid, ledger.state.tree.acls);
    for (let delta = batch.next(); delta !== undefined; delta = batch.next()) {
      const { zxid } = batch;
      const isOwn = batch.incarnation === NO_INCARNATION;
      if (txns.at(-1)?.zxid !== zxid) txns.push({ zxid, committed, isOwn, changes: [], others: [] });
      const { changes, others } = txns.at(-1)!;
      if ('image' in delta) {
        const { bytes, at } = delta.image;
        const data = reader.reset(bytes, at, bytes.buffer.length).buffer();
        const stat: Stat = readStat(reader);
        changes.push({ type: CHANGE_TYPES[delta.kind], zxid, ordinal: changes.length, path: delta.path, data, stat });
      } else if (delta.kind !== Kind.End) {
        others.push(delta);
      }
    }
  }
  return txns;
}
