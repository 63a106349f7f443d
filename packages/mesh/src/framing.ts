import { type Codec, is, messageCodec, sealInto, unseal } from '@rookery/codec';
import { FrameSplitter, Writer } from '@rookery/protocol';
import { LINK_MESSAGES, type LinkMessage } from './messages.js';

/** Until the other end has greeted, it cannot make this member set aside more memory than this. */
const MAX_GREETING_BYTES = 4096;
const MAX_FRAME_BYTES = 1 << 30;

const LINK_CODEC = messageCodec(LINK_MESSAGES);

/** Turns frames, which are lists of messages, into what one channel carries, and back. */
export interface Framing<Chunk> {
  /** With `mayReuse`, the result may overwrite the last one. */
  encode(frame: readonly LinkMessage[], mayReuse: boolean): Chunk;
  push(chunk: Chunk): void;
  /** The next whole frame of what was pushed. Throws `MalformedError`. */
  next(): readonly LinkMessage[] | undefined;
  /** Allows frames larger than a greeting. */
  liftLimit(): void;
}

/** A frame is its length, a CRC-32, and a MessagePack list of messages. */
export class ByteFraming implements Framing<Buffer> {
  readonly #codec: Codec<LinkMessage>;
  readonly #splitter = new FrameSplitter(MAX_GREETING_BYTES);
  #out: Writer | undefined;

  constructor(codec: Codec<LinkMessage> = LINK_CODEC) {
    this.#codec = codec;
  }

  encode(frame: readonly LinkMessage[], mayReuse: boolean): Buffer {
    if (!mayReuse || this.#out === undefined) this.#out = new Writer();
    const out = this.#out;
    out.clear();
    const start = out.beginFrame();
    const wires = frame.map((message) => this.#codec.encode(message));
    return sealInto(out, wires).endFrame(start).written();
  }

  push(chunk: Buffer): void {
    this.#splitter.push(chunk);
  }

  next(): LinkMessage[] | undefined {
    const frame = this.#splitter.next();
    if (frame === undefined) return undefined;
    const wires = unseal(frame.bytes.buffer.subarray(frame.at, frame.end), is.anyList, "a peer's frame");
    return wires.map((wire) => this.#codec.decode(wire));
  }

  liftLimit(): void {
    this.#splitter.limitTo(MAX_FRAME_BYTES);
  }
}
