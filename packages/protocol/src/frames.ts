import { bytesOf, NO_BYTES } from './bytes.js';
import { MalformedError } from './errors.js';
import { Reader } from './reader.js';

/** Cuts a stream into length-prefixed frames. Only a frame that spans chunks is copied, and only once. */
export class FrameSplitter {
  #maxFrameBytes: number;
  readonly #frame = new Reader();
  readonly #waiting: Buffer[] = [];
  #chunk = NO_BYTES;
  #at = 0;
  /** Gathers a length prefix, then a body, that spans chunks. */
  #partial: Buffer | undefined;
  #partialIsPrefix = false;
  #filled = 0;

  constructor(maxFrameBytes: number) {
    this.#maxFrameBytes = maxFrameBytes;
  }

  /** Whether every byte pushed so far was in a frame that has been taken. */
  get isEmpty(): boolean {
    return this.#partial === undefined && this.#waiting.length === 0 && this.#at === this.#chunk.buffer.length;
  }

  /** Changes the limit for the frames that have not begun yet. */
  limitTo(maxFrameBytes: number): void {
    this.#maxFrameBytes = maxFrameBytes;
  }

  /** Frames point into `chunk`, so it must not be reused. */
  push(chunk: Buffer): void {
    this.#waiting.push(chunk);
  }

  /**
   * The next whole frame, without its prefix. The reader is reused, but its `bytes` stay valid.
   * Throws `MalformedError` on a length that is negative or past the limit.
   */
  next(): Reader | undefined {
    for (;;) {
      const left = this.#chunk.buffer.length - this.#at;
      if (left === 0) {
        const chunk = this.#waiting.shift();
        this.#chunk = chunk === undefined ? NO_BYTES : bytesOf(chunk);
        this.#at = 0;
        if (chunk === undefined) return undefined;
      } else if (this.#partial !== undefined) {
        const frame = this.#gather(this.#partial);
        if (frame !== undefined) return frame;
      } else if (left < 4) {
        this.#expect(4, true);
      } else {
        const length = this.#checked(this.#chunk.view.getInt32(this.#at));
        const start = (this.#at += 4);
        if (length <= left - 4) return this.#frame.reset(this.#chunk, start, (this.#at += length));
        this.#expect(length, false);
      }
    }
  }

  #gather(partial: Buffer): Reader | undefined {
    const copied = this.#chunk.buffer.copy(partial, this.#filled, this.#at);
    this.#at += copied;
    this.#filled += copied;
    if (this.#filled < partial.length) return undefined;
    this.#partial = undefined;
    if (!this.#partialIsPrefix) return this.#frame.reset(bytesOf(partial), 0, partial.length);
    const length = this.#checked(partial.readInt32BE(0));
    if (length === 0) return this.#frame.reset(NO_BYTES, 0, 0);
    this.#expect(length, false);
    return undefined;
  }

  #expect(length: number, isPrefix: boolean): void {
    this.#partial = Buffer.allocUnsafe(length);
    this.#partialIsPrefix = isPrefix;
    this.#filled = 0;
  }

  #checked(length: number): number {
    if (length < 0 || length > this.#maxFrameBytes) {
      throw new MalformedError(`a frame of ${length} bytes is outside the limit of ${this.#maxFrameBytes}`);
    }
    return length;
  }
}
