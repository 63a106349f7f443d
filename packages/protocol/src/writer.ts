import { type Bytes, bytesOf, copyBytes, setLong } from './bytes.js';

/** Up to this length, a loop writes an ASCII string faster than a native call. */
const SHORT_STRING = 48;
/**
 * Extra room for the few fields that follow a large value. Without it, they would make the buffer grow and be copied
 * again.
 */
const TRAILING_BYTES = 128;
/** A buffer that grew past this is let go when it is emptied. */
const MAX_KEPT_BYTES = 4 << 20;

/** Encodes jute into one growing buffer that is reused. */
export class Writer {
  bytes: Bytes;
  /** How many bytes are written. */
  length = 0;
  readonly #initialBytes: number;

  constructor(initialBytes = 256) {
    this.#initialBytes = initialBytes;
    this.bytes = bytesOf(Buffer.allocUnsafe(initialBytes));
  }

  /** Makes room for `length` more bytes and returns where they start. It may replace `bytes`. */
  reserve(length: number): number {
    const at = this.length;
    if (at + length > this.bytes.buffer.length) this.#grow(at + length);
    this.length = at + length;
    return at;
  }

  bool(value: boolean): this {
    const at = this.reserve(1);
    this.bytes.view.setUint8(at, value ? 1 : 0);
    return this;
  }

  int(value: number): this {
    const at = this.reserve(4);
    this.bytes.view.setInt32(at, value);
    return this;
  }

  long(value: number): this {
    const at = this.reserve(8);
    setLong(this.bytes.view, at, value);
    return this;
  }

  bigLong(value: bigint): this {
    const at = this.reserve(8);
    this.bytes.view.setBigInt64(at, value);
    return this;
  }

  /** Bytes with no length before them. */
  raw(value: Uint8Array): this {
    const at = this.reserve(value.length);
    this.bytes.buffer.set(value, at);
    return this;
  }

  /** A range of other bytes, with no length before it. */
  range(from: Bytes, fromAt: number, length: number): this {
    const at = this.reserve(length);
    copyBytes(from, fromAt, this.bytes, at, length);
    return this;
  }

  buffer(value: Uint8Array | null): this {
    return value === null ? this.int(-1) : this.int(value.length).raw(value);
  }

  string(value: string): this {
    if (value.length <= SHORT_STRING && this.#ascii(value)) return this;
    const length = Buffer.byteLength(value);
    const at = this.int(length).reserve(length);
    this.bytes.buffer.write(value, at);
    return this;
  }

  vector<T>(items: readonly T[], writeItem: (writer: Writer, item: T) => void): this {
    this.int(items.length);
    for (const item of items) writeItem(this, item);
    return this;
  }

  strings(values: readonly string[]): this {
    return this.vector(values, (writer, value) => writer.string(value));
  }

  /** Leaves room for a frame's length. Pass the result to `endFrame`. */
  beginFrame(): number {
    return this.reserve(4);
  }

  endFrame(start: number): this {
    this.bytes.view.setInt32(start, this.length - start - 4);
    return this;
  }

  /** A view of what is written, valid until the next write. */
  written(): Buffer {
    return this.bytes.buffer.subarray(0, this.length);
  }

  /** A copy of what is written. The writer is then empty. */
  take(): Buffer {
    const copy = Buffer.allocUnsafe(this.length);
    this.bytes.buffer.copy(copy, 0, 0, this.length);
    this.clear();
    return copy;
  }

  /** Takes back everything after the first `length` bytes. */
  truncate(length: number): void {
    this.length = length;
  }

  clear(): void {
    this.length = 0;
    if (this.bytes.buffer.length > MAX_KEPT_BYTES) this.bytes = bytesOf(Buffer.allocUnsafe(this.#initialBytes));
  }

  #grow(neededBytes: number): void {
    const larger = Buffer.allocUnsafe(Math.max(neededBytes + TRAILING_BYTES, this.bytes.buffer.length * 2));
    this.bytes.buffer.copy(larger, 0, 0, this.length);
    this.bytes = bytesOf(larger);
  }

  #ascii(value: string): boolean {
    const start = this.reserve(4 + value.length);
    const { buffer, view } = this.bytes;
    let seen = 0;
    for (let i = 0; i < value.length; i++) seen |= buffer[start + 4 + i] = value.charCodeAt(i);
    view.setInt32(start, value.length);
    if (seen >= 0x80) this.length = start;
    return seen < 0x80;
  }
}
