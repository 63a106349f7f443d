import { writeSync } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { is, seal } from '@rookery/codec';
import { invariant, type Zxid } from '@rookery/protocol';
import { readSealed, replaceFile } from './files.js';

/**
 * The log's high-water mark: segment `sequence` once reached `zxid`. A damaged tail looks like a torn write, and this
 * is how we tell them apart. It is written after the log is synced, so a power cut can leave it behind the log but
 * never ahead. A truncation starts a new segment, and a start checks `zxid` only if `sequence` is the newest segment, so
 * the mark need not be lowered first.
 */
export interface Mark {
  readonly storeId: string;
  /** 0 before the first write. */
  readonly sequence: number;
  readonly zxid: Zxid;
}

// Bigints always take nine bytes, so every mark is as long as the one it overwrites, and well within a sector.
const record = is.tuple(is.string, is.bigint, is.bigint);
const encode = (storeId: string, sequence: number, zxid: Zxid): Buffer =>
  seal([storeId, BigInt(sequence), BigInt(zxid)]);

export const createMark = (path: string, storeId: string): Promise<void> => replaceFile(path, encode(storeId, 0, 0));

export async function readMark(path: string): Promise<Mark> {
  const [storeId, sequence, zxid] = await readSealed(path, record);
  return { storeId, sequence: Number(sequence), zxid: Number(zxid) };
}

export class MarkWriter {
  readonly #file: FileHandle;
  readonly #storeId: string;

  private constructor(file: FileHandle, storeId: string) {
    this.#file = file;
    this.#storeId = storeId;
  }

  static async open(path: string, storeId: string): Promise<MarkWriter> {
    return new MarkWriter(await open(path, 'r+'), storeId);
  }

  /** Synchronous, since a copy into a cached page costs far less than a trip through the thread pool. */
  set(sequence: number, zxid: Zxid): void {
    const bytes = encode(this.#storeId, sequence, zxid);
    invariant(writeSync(this.#file.fd, bytes, 0, bytes.length, 0) === bytes.length, 'a mark is written whole');
  }

  sync(): Promise<void> {
    return this.#file.datasync();
  }

  close(): Promise<void> {
    return this.#file.close();
  }
}
