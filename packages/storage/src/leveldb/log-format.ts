import { MalformedError } from '@rookery/protocol';
import { checksumOf, Cursor, KEY_BYTES, keyOf, type StoredRecord, varintOf, zxidOf } from './format.js';

// A .log file is a series of batches, one for each write. A batch is cut into fragments so that none crosses the end of
// a block. Each fragment has a prefix of checksum (4 bytes), length (2) and kind (1).
export const BLOCK_BYTES = 32 * 1024;
export const PREFIX_BYTES = 7;
export const LENGTH_AT = 4;
export const KIND_AT = 6;
export const Kind = { Unwritten: 0, Whole: 1, First: 2, Middle: 3, Last: 4 } as const;

// A batch is a sequence number (8 bytes) and a count (4), then a tag, a key and a value for each record.
const COUNT_AT = 8;
const RECORDS_AT = 12;
const PUT = 1;

export function decodeBatch(batch: Buffer, into: StoredRecord[]): void {
  const cursor = new Cursor(batch, RECORDS_AT);
  while (cursor.position < batch.length) {
    const startsBatch = cursor.position === RECORDS_AT;
    if (cursor.varint() !== PUT) throw new MalformedError('it deletes a key');
    into.push({ zxid: zxidOf(cursor.take(cursor.varint())), value: cursor.take(cursor.varint()), startsBatch });
  }
}

export function encodeBatch(sequence: number, records: readonly StoredRecord[]): Buffer {
  const start = Buffer.alloc(RECORDS_AT);
  start.writeBigUInt64LE(BigInt(sequence));
  start.writeUInt32LE(records.length, COUNT_AT);
  const parts = records.flatMap(({ zxid, value }) => [
    Buffer.of(PUT, KEY_BYTES, ...keyOf(zxid), ...varintOf(value.length)),
    value,
  ]);
  return Buffer.concat([start, ...parts]);
}

/** The bytes that append `batch` to a file of `fileBytes`. */
export function frameBatch(batch: Buffer, fileBytes: number): Buffer {
  const maxFragments = Math.ceil(batch.length / (BLOCK_BYTES - PREFIX_BYTES)) + 2;
  const framed = Buffer.alloc(batch.length + maxFragments * PREFIX_BYTES);
  let at = 0;
  for (let taken = 0, isFirst = true; taken < batch.length;) {
    const leftInBlock = BLOCK_BYTES - ((fileBytes + at) % BLOCK_BYTES);
    if (leftInBlock < PREFIX_BYTES) {
      at += leftInBlock;
      continue;
    }
    const length = batch.copy(framed, at + PREFIX_BYTES, taken, taken + leftInBlock - PREFIX_BYTES);
    const end = at + PREFIX_BYTES + length;
    taken += length;
    const [ending, continuing] = isFirst ? [Kind.Whole, Kind.First] : [Kind.Last, Kind.Middle];
    framed.writeUInt16LE(length, at + LENGTH_AT);
    framed[at + KIND_AT] = taken === batch.length ? ending : continuing;
    framed.writeUInt32LE(checksumOf(framed.subarray(at + KIND_AT, end)), at);
    at = end;
    isFirst = false;
  }
  return framed.subarray(0, at);
}
