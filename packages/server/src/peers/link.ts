import type { Socket } from 'node:net';
import { sealInto, type Shape, unseal } from '@rookery/codec';
import { FrameSplitter, MalformedError, NewerFormatError, Writer } from '@rookery/protocol';

/** Until the other end has introduced itself, it may say very little. */
const MAX_GREETING_BYTES = 4096;
const MAX_FRAME_BYTES = 1 << 30;

/** One TCP connection between two members, carrying checksummed MessagePack frames. */
export class Link {
  readonly socket: Socket;
  readonly #frames = new FrameSplitter(MAX_GREETING_BYTES);
  readonly #onClose: (reason: string) => void;
  #onFrame: (frame: Buffer) => void = () => {};
  #outgoing = new Writer();
  #isClosed = false;
  /** Counted by the owner, and reset by any input. */
  silentTicks = 0;

  constructor(socket: Socket, onClose: (reason: string) => void) {
    this.socket = socket;
    this.#onClose = onClose;
    socket.setNoDelay(true);
    socket.on('data', (chunk: Buffer) => this.#receive(chunk));
    socket.on('error', (error: NodeJS.ErrnoException) => this.close(error.code ?? error.message));
    socket.on('end', () => this.close('the other end closed it'));
  }

  /** Every frame from now on must have this shape. A `MalformedError` from `handle` closes the link too. */
  expect<T>(shape: Shape<T>, handle: (value: T) => void): void {
    this.#onFrame = (frame) => handle(unseal(frame, shape, "a peer's message"));
  }

  /** The next frame must be exactly this long, and is not decoded. */
  expectBytes(length: number, handle: (bytes: Buffer) => void): void {
    this.#onFrame = (frame) => (frame.length === length ? handle(frame) : this.close('it is not a Rookery member'));
  }

  sendBytes(bytes: Buffer): void {
    this.socket.write(new Writer().buffer(bytes).take());
  }

  liftFrameLimit(): void {
    this.#frames.limitTo(MAX_FRAME_BYTES);
  }

  send(value: unknown): void {
    // The buffer can be used again unless the socket is still sending from it.
    if (this.socket.writableLength > 0) this.#outgoing = new Writer();
    const out = this.#outgoing;
    out.clear();
    const start = out.beginFrame();
    this.socket.write(sealInto(out, value).endFrame(start).written());
  }

  close(reason: string): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.socket.destroy();
    this.#onClose(reason);
  }

  #receive(chunk: Buffer): void {
    this.silentTicks = 0;
    this.#frames.push(chunk);
    try {
      for (let frame = this.#frames.next(); frame !== undefined && !this.#isClosed; frame = this.#frames.next()) {
        this.#onFrame(frame.bytes.buffer.subarray(frame.at, frame.end));
      }
    } catch (error) {
      if (!(error instanceof MalformedError || error instanceof NewerFormatError)) throw error;
      this.close(error.message);
    }
  }
}
