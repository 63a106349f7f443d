import { open, truncate } from 'node:fs/promises';
import type { Zxid } from '@rookery/protocol';
import { readAt } from '../files.js';
import { checksumOf, type RecordFile, type StoredRecord } from './format.js';
import { BLOCK_BYTES, decodeBatch, Kind, KIND_AT, LENGTH_AT, PREFIX_BYTES } from './log-format.js';

const MIN_READ_BYTES = 8 * BLOCK_BYTES;
const BOOKMARK_SPACING_BYTES = 2 * BLOCK_BYTES;

/** Joins fragments into batches. A batch with a damaged or missing fragment is dropped. */
class Assembler {
  #fragments: Buffer[] | undefined;

  /** Returns where the last batch that ends in this block ends, or 0 if none does. */
  readBlock(block: Buffer, into: StoredRecord[]): number {
    let batchEnd = 0;
    for (let at = 0; at + PREFIX_BYTES <= block.length;) {
      const kind = block[at + KIND_AT]!;
      const end = at + PREFIX_BYTES + block.readUInt16LE(at + LENGTH_AT);
      if (kind === Kind.Unwritten || end > block.length) {
        this.#fragments = undefined;
        break;
      }
      const count = into.length;
      const isSound = block.readUInt32LE(at) === checksumOf(block.subarray(at + KIND_AT, end));
      if (isSound) this.#add(kind, block.subarray(at + PREFIX_BYTES, end), into);
      else this.#fragments = undefined;
      if (into.length > count) batchEnd = end;
      at = end;
    }
    return batchEnd;
  }

  #add(kind: number, fragment: Buffer, into: StoredRecord[]): void {
    if (kind === Kind.Whole || kind === Kind.First) this.#fragments = [];
    const fragments = this.#fragments;
    if (fragments === undefined) return;
    fragments.push(fragment);
    if (kind === Kind.First || kind === Kind.Middle) return;
    this.#fragments = undefined;
    decodeBatch(kind === Kind.Whole ? fragment : Buffer.concat(fragments), into);
  }
}

/** Reads a LevelDB's .log file, which may still be growing. */
export class LogFile implements RecordFile {
  readonly #path: string;
  /** Every record above `zxid` starts at `position` or later. Reads note these, so that later ones can skip ahead. */
  readonly #bookmarks: { zxid: Zxid; position: number }[] = [];
  /** The end of the last whole batch that has been read. */
  #soundBytes = 0;

  constructor(path: string) {
    this.#path = path;
  }

  async *read(fromZxid: Zxid, readAheadBytes: number): AsyncGenerator<StoredRecord[]> {
    const readBytes = Math.ceil(Math.max(readAheadBytes, MIN_READ_BYTES) / BLOCK_BYTES) * BLOCK_BYTES;
    const assembler = new Assembler();
    let position = this.#bookmarks.findLast(({ zxid }) => zxid < fromZxid)?.position ?? 0;
    const file = await open(this.#path, 'r');
    try {
      for (let isAtEnd = false; !isAtEnd; position += readBytes) {
        const bytes = await readAt(file, Buffer.allocUnsafeSlow(readBytes), position);
        isAtEnd = bytes.length < readBytes;
        const records: StoredRecord[] = [];
        for (let at = 0; at < bytes.length; at += BLOCK_BYTES) {
          const batchEnd = assembler.readBlock(bytes.subarray(at, at + BLOCK_BYTES), records);
          if (batchEnd === 0) continue;
          this.#bookmark(records.at(-1)!.zxid, position + at);
          this.#soundBytes = Math.max(this.#soundBytes, position + at + batchEnd);
        }
        yield records;
      }
    } finally {
      await file.close();
    }
  }

  /** Cuts off what follows the last whole batch, which is what a failed write left. */
  async trim(): Promise<void> {
    for await (const _ of this.read(Infinity, MIN_READ_BYTES));
    await truncate(this.#path, this.#soundBytes);
  }

  #bookmark(zxid: Zxid, position: number): void {
    const lastPosition = this.#bookmarks.at(-1)?.position ?? 0;
    if (position >= lastPosition + BOOKMARK_SPACING_BYTES) this.#bookmarks.push({ zxid, position });
  }
}
