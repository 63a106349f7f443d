import { type Codec, is, messageCodec, sealInto, unseal } from '@rookery/codec';
import { FrameSplitter, NO_BYTES, Queue, Writer } from '@rookery/protocol';
import { LINK_MESSAGES, type LinkMessage } from './messages.js';

/** Until the other end has greeted, it cannot make this member set aside more memory than this. */
const MAX_GREETING_BYTES = 4096;
const MAX_FRAME_BYTES = 1 << 30;

/** From this size an entry is worth two more writes to the socket. */
const DETACHED_BYTES = 48 << 10;

const LINK_CODEC = messageCodec(LINK_MESSAGES);

/** Turns frames, which are lists of messages, into what one channel carries, and back. */
export interface Framing<Chunk> {
  /** With `mayReuse`, the first chunk may overwrite the first of the last call. */
  encode(frame: readonly LinkMessage[], mayReuse: boolean): Chunk[];
  push(chunk: Chunk): void;
  /** The next whole frame of what was pushed. Throws `MalformedError`. */
  next(): readonly LinkMessage[] | undefined;
  /** Allows frames larger than a greeting. */
  liftLimit(): void;
}

/**
 * A frame is its length, a CRC-32, and a MessagePack list of messages. A large entry is empty there, and follows the frame
 * behind a length of its own. It has a CRC already, and so is neither copied nor summed again for each follower.
 */
export class ByteFraming implements Framing<Buffer> {
  readonly #codec: Codec<LinkMessage>;
  readonly #detachedBytes: number;
  readonly #splitter = new FrameSplitter(MAX_GREETING_BYTES);
  #out: Writer | undefined;
  /** The frame that is being read, and the places in it of the entries that are still to come. */
  #messages: LinkMessage[] = [];
  readonly #gaps = new Queue<{ entries: Buffer[]; index: number }>();

  constructor(codec: Codec<LinkMessage> = LINK_CODEC, detachedBytes = DETACHED_BYTES) {
    this.#codec = codec;
    this.#detachedBytes = detachedBytes;
  }

  encode(frame: readonly LinkMessage[], mayReuse: boolean): Buffer[] {
    if (!mayReuse || this.#out === undefined) this.#out = new Writer();
    const out = this.#out;
    out.clear();
    const start = out.beginFrame();
    const chunks = [NO_BYTES.buffer];
    const wires = frame.map((message) => this.#codec.encode(this.#detach(message, chunks)));
    chunks[0] = sealInto(out, wires).endFrame(start).written();
    return chunks;
  }

  push(chunk: Buffer): void {
    this.#splitter.push(chunk);
  }

  next(): LinkMessage[] | undefined {
    do {
      const frame = this.#splitter.next();
      if (frame === undefined) return undefined;
      const bytes = frame.bytes.buffer.subarray(frame.at, frame.end);
      const gap = this.#gaps.shift();
      if (gap === undefined) this.#decode(bytes);
      else gap.entries[gap.index] = bytes;
    } while (this.#gaps.length > 0);
    return this.#messages.splice(0);
  }

  liftLimit(): void {
    this.#splitter.limitTo(MAX_FRAME_BYTES);
  }

  #detach(message: LinkMessage, chunks: Buffer[]): LinkMessage {
    if (message.type !== 'append' || message.entries.every(({ length }) => length < this.#detachedBytes))
      return message;
    const entries = message.entries.map((entry) => {
      if (entry.length < this.#detachedBytes) return entry;
      chunks.push(new Writer(4).int(entry.length).written(), entry);
      return NO_BYTES.buffer;
    });
    return { ...message, entries };
  }

  #decode(frame: Buffer): void {
    this.#messages = unseal(frame, is.anyList, "a peer's frame").map((wire) => this.#codec.decode(wire));
    for (const message of this.#messages) {
      if (message.type !== 'append') continue;
      const entries = message.entries as Buffer[];
      for (const [index, { length }] of entries.entries()) if (length === 0) this.#gaps.push({ entries, index });
    }
  }
}
