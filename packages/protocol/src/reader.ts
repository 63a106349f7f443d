import { type Bytes, bytesOf, getLong, NO_BYTES } from './bytes.js';
import { MalformedError } from './errors.js';

/** Decodes jute in place from a range of bytes. Reading past the range throws `MalformedError`. */
export class Reader {
  bytes: Bytes = NO_BYTES;
  at = 0;
  end = 0;

  static of(buffer: Buffer): Reader {
    return new Reader().reset(bytesOf(buffer), 0, buffer.length);
  }

  reset(bytes: Bytes, at: number, end: number): this {
    this.bytes = bytes;
    this.at = at;
    this.end = end;
    return this;
  }

  get remaining(): number {
    return this.end - this.at;
  }

  /** Steps over `length` bytes and returns where they start. */
  skip(length: number): number {
    const at = this.at;
    if (length > this.end - at) throw new MalformedError('the record ends early');
    this.at = at + length;
    return at;
  }

  bool(): boolean {
    return this.bytes.view.getUint8(this.skip(1)) !== 0;
  }

  int(): number {
    return this.bytes.view.getInt32(this.skip(4));
  }

  /** For zxids and times. A session id needs `bigLong`. */
  long(): number {
    return getLong(this.bytes.view, this.skip(8));
  }

  bigLong(): bigint {
    return this.bytes.view.getBigInt64(this.skip(8));
  }

  /** The length that starts a buffer, string or vector: -1 for null, and never more than the bytes left. */
  length(): number {
    const length = this.int();
    if (length < -1 || length > this.end - this.at) throw new MalformedError(`a length of ${length} does not fit`);
    return length;
  }

  /** A view of the input: copy it if it is kept. */
  buffer(): Buffer | null {
    const length = this.length();
    return length < 0 ? null : this.bytes.buffer.subarray(this.skip(length), this.at);
  }

  /** Null reads as empty, which is how kazoo sends an empty string. */
  string(): string {
    const length = this.length();
    return length <= 0 ? '' : this.bytes.buffer.toString(undefined, this.skip(length), this.at);
  }

  /** Null reads as empty. */
  vector<T>(readItem: (reader: Reader) => T): T[] {
    const items: T[] = [];
    for (let left = this.length(); left > 0; left--) items.push(readItem(this));
    return items;
  }

  strings(): string[] {
    return this.vector((reader) => reader.string());
  }
}
