import { MalformedError, Reader } from '@rookery/protocol';
import adler from 'adler-32';

/** Far above any jute.maxbuffer that works. */
const MAX_RECORD_BYTES = 2 ** 28;

export const adler32 = (bytes: Buffer, seed = 1): number => adler.buf(bytes, seed) >>> 0;

/** Reads records from a stream of any length, a window at a time. What it returns may point into the window. */
export class Input {
  readonly #chunks: AsyncIterator<Buffer>;
  #reader = new Reader();
  #windowAt = 0;
  #summedTo = 0;
  #checksum = 1;

  constructor(chunks: AsyncIterable<Buffer>) {
    this.#chunks = chunks[Symbol.asyncIterator]();
  }

  get position(): number {
    return this.#windowAt + this.#reader.at;
  }

  /** The Adler-32 of all that has been read. */
  checksum(): number {
    const { bytes, at } = this.#reader;
    this.#checksum = adler32(bytes.buffer.subarray(this.#summedTo, at), this.#checksum);
    this.#summedTo = at;
    return this.#checksum;
  }

  /** Passes on records until `take` returns false. `parse` runs again when the window ends, so it must change nothing. */
  async each<T>(parse: (reader: Reader) => T, take: (record: T) => boolean): Promise<void> {
    for (;;) {
      const { at } = this.#reader;
      let record: T;
      try {
        record = parse(this.#reader);
      } catch (error) {
        if (!(error instanceof MalformedError)) throw error;
        this.#reader.at = at;
        if (await this.#widen()) continue;
        throw new MalformedError(`the record at byte ${this.position} is cut short or garbled`);
      }
      if (!take(record)) return;
    }
  }

  async read<T>(parse: (reader: Reader) => T): Promise<T> {
    let found!: T;
    await this.each(parse, (record) => ((found = record), false));
    return found;
  }

  /** Up to `length` of the bytes that come next. */
  async peek(length: number): Promise<Buffer> {
    while (this.#reader.remaining < length && (await this.#widen()));
    const { bytes, at } = this.#reader;
    return bytes.buffer.subarray(at, at + length);
  }

  /** Yields the rest of the stream as it is. */
  async *rest(): AsyncGenerator<Buffer> {
    yield this.#reader.bytes.buffer.subarray(this.#reader.at);
    for (let next = await this.#chunks.next(); !next.done; next = await this.#chunks.next()) yield next.value;
  }

  async close(): Promise<void> {
    await this.#chunks.return?.();
  }

  /** Doubling what is left keeps the copying in proportion, however long a record is. */
  async #widen(): Promise<boolean> {
    const { bytes, at, remaining } = this.#reader;
    if (remaining > MAX_RECORD_BYTES) return false;
    const parts = [bytes.buffer.subarray(at)];
    for (let added = 0; added <= remaining;) {
      const next = await this.#chunks.next();
      if (next.done) break;
      parts.push(next.value);
      added += next.value.length;
    }
    if (parts.length === 1) return false;
    this.checksum();
    this.#windowAt += at;
    this.#summedTo = 0;
    this.#reader = Reader.of(Buffer.concat(parts));
    return true;
  }
}
