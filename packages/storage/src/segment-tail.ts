import { decodeEntry, MAX_OVERLAPPING_WRITES } from '@rookery/consensus';
import type { StoredRecord } from './leveldb/format.js';

/**
 * Finds where the newest segment ends. With several writes in flight, a power cut can lose one and keep a later one,
 * though none of them was acknowledged. So the log ends at a gap that only such writes follow. An earlier gap is damage.
 */
export class SegmentTail {
  readonly #writes: { readonly first: StoredRecord; last: StoredRecord }[] = [];

  /** Takes the records of one .log file, in order. */
  add(record: StoredRecord): void {
    if (!record.startsBatch) this.#writes.at(-1)!.last = record;
    else if (this.#writes.push({ first: record, last: record }) > MAX_OVERLAPPING_WRITES) this.#writes.shift();
  }

  /** The last record that counts. `zxidAfter` gives the zxid that the entry after a record must follow. */
  last(zxidAfter: (record: StoredRecord) => number): StoredRecord {
    const writes = this.#writes;
    const isBeforeGap = ({ last }: (typeof writes)[number], index: number): boolean =>
      index === writes.length - 1 || decodeEntry(writes[index + 1]!.first.value).prevZxid !== zxidAfter(last);
    return writes.find(isBeforeGap)!.last;
  }
}
