import { open, type FileHandle } from 'node:fs/promises';
import { crc32 } from '@node-rs/crc32';
import { is, pack, type Shape, unpack } from '@rookery/codec';
import { MalformedError, NewerFormatError, type Zxid } from '@rookery/protocol';
import { readFailure } from './errors.js';
import { readAt } from './files.js';
import { requireKnownShape } from './known-record.js';

// A snapshot is frames: one Start, any number of Chunks, one End. Each has a prefix of kind (1 byte), length (4) and
// CRC (4). The CRC runs on from frame to frame, so it also vouches for their order.
const Kind = { Start: 1, Chunk: 2, End: 3 } as const;
const LENGTH_AT = 1;
const CRC_AT = 5;
const PREFIX_BYTES = 9;
/** The layout of the frames, which is the same at every ensemble version so far. */
const SNAPSHOT_FORMAT = 1;
const startRecord = is.tuple(is.oneOf(SNAPSHOT_FORMAT), is.natural);
const endRecord = is.tuple(is.natural);
/** Syncing a whole snapshot at once would hold up the log's syncs on the same disk. */
const MAX_UNSYNCED_BYTES = 4 * 2 ** 20;
/** Far above any chunk, and below what one read can fetch. */
const MAX_READ_BYTES = 2 ** 30;

function extendCrc(crc: number, prefix: Buffer, body: Buffer): number {
  const throughPrefix = crc32(prefix.subarray(0, CRC_AT), crc);
  // zlib answers 0 for an empty buffer that has no memory behind it.
  return body.length === 0 ? throughPrefix : crc32(body, throughPrefix);
}

export class SnapshotWriter {
  readonly #file: FileHandle;
  #crc = 0;
  #chunks = 0;
  #bytes = 0;
  #syncedBytes = 0;

  private constructor(file: FileHandle) {
    this.#file = file;
  }

  static async create(path: string, zxid: Zxid): Promise<SnapshotWriter> {
    const writer = new SnapshotWriter(await open(path, 'wx', 0o600));
    try {
      await writer.#write(Kind.Start, pack([SNAPSHOT_FORMAT, zxid]));
      return writer;
    } catch (error) {
      await writer.close();
      throw error;
    }
  }

  async append(chunk: Buffer): Promise<void> {
    this.#chunks++;
    await this.#write(Kind.Chunk, chunk);
    if (this.#bytes - this.#syncedBytes < MAX_UNSYNCED_BYTES) return;
    this.#syncedBytes = this.#bytes;
    await this.#file.datasync();
  }

  /** Ends, syncs and closes the file, and returns its size. */
  async finish(): Promise<number> {
    await this.#write(Kind.End, pack([this.#chunks]));
    await this.#file.datasync();
    await this.close();
    return this.#bytes;
  }

  close(): Promise<void> {
    return this.#file.close();
  }

  async #write(kind: number, body: Buffer): Promise<void> {
    const prefix = Buffer.allocUnsafe(PREFIX_BYTES);
    prefix.writeUInt8(kind);
    prefix.writeUInt32BE(body.length, LENGTH_AT);
    this.#crc = extendCrc(this.#crc, prefix, body);
    prefix.writeUInt32BE(this.#crc, CRC_AT);
    const frameBytes = PREFIX_BYTES + body.length;
    const { bytesWritten } = await this.#file.writev([prefix, body]);
    // A disk that fills up cuts a write short, and gives its error only to the next.
    if (bytesWritten < frameBytes) await this.#file.writeFile(Buffer.concat([prefix, body]).subarray(bytesWritten));
    this.#bytes += frameBytes;
  }
}

/** Every method throws `Damage` if the file is not what was written. */
export class SnapshotReader {
  readonly #path: string;
  readonly #file: FileHandle;
  #size = 0;
  #position = 0;
  #nextPrefix: Buffer = Buffer.alloc(0);
  #crc = 0;
  #chunks = 0;
  #spare: ArrayBufferLike | undefined;

  private constructor(path: string, file: FileHandle) {
    this.#path = path;
    this.#file = file;
  }

  static async open(path: string, zxid: Zxid): Promise<SnapshotReader> {
    let file: FileHandle | undefined;
    try {
      file = await open(path, 'r');
      return await SnapshotReader.over(file, path, zxid);
    } catch (error) {
      await file?.close();
      throw readFailure(path, error);
    }
  }

  /** Reads a file that is already open. Any number of readers can share it. */
  static async over(file: FileHandle, path: string, zxid: Zxid): Promise<SnapshotReader> {
    try {
      const reader = new SnapshotReader(path, file);
      reader.#size = (await file.stat()).size;
      reader.#nextPrefix = await reader.#take(PREFIX_BYTES);
      const [, storedZxid] = await reader.#record(Kind.Start, startRecord, 'its start');
      if (storedZxid !== zxid) throw new MalformedError('its zxid is not the one in its name');
      return reader;
    } catch (error) {
      throw readFailure(path, error);
    }
  }

  async next(): Promise<Buffer | 'end'> {
    try {
      if (this.#nextPrefix[0] !== Kind.End) {
        this.#chunks++;
        return await this.#frame(Kind.Chunk);
      }
      const [chunks] = await this.#record(Kind.End, endRecord, 'its end');
      if (chunks !== this.#chunks || this.#position !== this.#size) throw new MalformedError('it ends wrongly');
      return 'end';
    } catch (error) {
      throw readFailure(this.#path, error);
    }
  }

  /** Lets a later read use a chunk's memory, which is faster than fresh pages and spares the collector. */
  recycle(chunk: Buffer): void {
    this.#spare = chunk.buffer;
  }

  close(): Promise<void> {
    return this.#file.close();
  }

  async #record<T>(kind: number, shape: Shape<T>, what: string): Promise<T> {
    return requireKnownShape(unpack(await this.#frame(kind), is.anyList, what), shape, what);
  }

  /** One read fetches a frame's body and the next frame's prefix. */
  async #frame(kind: number): Promise<Buffer> {
    const prefix = this.#nextPrefix;
    const frameAt = this.#position - PREFIX_BYTES;
    const length = prefix.readUInt32BE(LENGTH_AT);
    const bytes = await this.#take(kind === Kind.End ? length : length + PREFIX_BYTES);
    const body = bytes.subarray(0, length);
    this.#nextPrefix = Buffer.from(bytes.subarray(length));
    this.#crc = extendCrc(this.#crc, prefix, body);
    if (prefix.readUInt32BE(CRC_AT) !== this.#crc) {
      throw new MalformedError(`the frame at byte ${frameAt} fails its checksum`);
    }
    if (prefix[0]! > Kind.End) throw new NewerFormatError(`the frame at byte ${frameAt} is of an unknown kind`);
    if (prefix[0] !== kind) throw new MalformedError(`the frame at byte ${frameAt} is out of place`);
    return body;
  }

  async #take(length: number): Promise<Buffer> {
    if (length <= Math.min(this.#size - this.#position, MAX_READ_BYTES)) {
      const bytes = await readAt(this.#file, this.#memoryFor(length), this.#position);
      this.#position += bytes.length;
      if (bytes.length === length) return bytes;
    }
    throw new MalformedError(`it is cut short after byte ${this.#position}`);
  }

  #memoryFor(length: number): Buffer {
    const spare = this.#spare;
    this.#spare = undefined;
    if (spare !== undefined && spare.byteLength >= length) return Buffer.from(spare, 0, length);
    // Chunks differ a little in length, and the room to spare lets the next one fit.
    return Buffer.allocUnsafeSlow(length + (length >> 4)).subarray(0, length);
  }
}
