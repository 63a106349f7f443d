import { Writer, type Zxid } from '@rookery/protocol';
import type { ClientSocket } from '../host.js';
import type { Sender, UnsentBudget } from './unsent-budget.js';

/** While this much is unsent, a connection's requests are not read and its feeds wait. */
export const CONGESTED_BYTES = 1 << 20;
/** The same, while the member's memory for replies is full. */
const CONGESTED_BYTES_WHEN_FULL = 128 << 10;
/** The pool keeps this much, so that an event to thousands of watchers needs no new buffers. */
const MAX_IDLE_BYTES = 4 << 20;
const LARGE_BYTES = 128 << 10;

/** Lends out buffers for one turn, so that an idle connection holds none, and writes each socket once at its end. */
export class OutputPool {
  readonly #idle: Writer[] = [];
  readonly #lent: Output[] = [];
  #idleBytes = 0;

  lend(to: Output): Writer {
    this.#lent.push(to);
    const writer = this.#idle.pop();
    this.#idleBytes -= writer?.bytes.buffer.length ?? 0;
    return writer ?? new Writer();
  }

  takeBack(writer: Writer): void {
    writer.clear();
    const { length } = writer.bytes.buffer;
    // Large buffers may fill only half of the pool, which leaves room for the many small ones.
    if (this.#idleBytes + length > (length > LARGE_BYTES ? MAX_IDLE_BYTES / 2 : MAX_IDLE_BYTES)) return;
    this.#idle.push(writer);
    this.#idleBytes += length;
  }

  flush(): void {
    for (const output of this.#lent) output.flush();
    this.#lent.length = 0;
  }
}

interface OutputOwner {
  readonly socket: ClientSocket;
  close(reason: string): void;
}

/** What a connection has yet to send, in the order in which the client must see it. */
export class Output implements Sender {
  readonly #pool: OutputPool;
  readonly #socket: ClientSocket;
  readonly #budget: UnsentBudget;
  readonly #owner: OutputOwner;
  #writer: Writer | undefined;
  #writtenBytes = 0;
  /** Frames, of any kind. */
  sent = 0;

  constructor(pool: OutputPool, budget: UnsentBudget, owner: OutputOwner) {
    this.#pool = pool;
    this.#budget = budget;
    this.#owner = owner;
    this.#socket = owner.socket;
  }

  get writer(): Writer {
    return (this.#writer ??= this.#pool.lend(this));
  }

  get unsentBytes(): number {
    return (this.#writer?.length ?? 0) + this.#socket.bufferedBytes;
  }

  get isCongested(): boolean {
    return this.unsentBytes >= (this.#budget.isFull ? CONGESTED_BYTES_WHEN_FULL : CONGESTED_BYTES);
  }

  get heldBytes(): number {
    return this.#socket.bufferedBytes;
  }

  get takenBytes(): number {
    return this.#writtenBytes - this.#socket.bufferedBytes;
  }

  drop(reason: string): void {
    this.#owner.close(reason);
    this.#socket.abort();
  }

  /** Writes a reply's header. The caller adds the body, and passes the result to `endReply`. */
  beginReply(xid: number, zxid: Zxid): number {
    // A buffer that is large already is sent now, which costs less than copying it into a larger one.
    if (this.#writer !== undefined && this.#writer.length > LARGE_BYTES) this.flush();
    const { writer } = this;
    const start = writer.beginFrame();
    writer.int(xid).long(zxid).reserve(4);
    return start;
  }

  /** An error has no body. Returns the length of the frame. */
  endReply(start: number, code: number): number {
    const { writer } = this;
    if (code !== 0) writer.truncate(start + 20);
    writer.endFrame(start).bytes.view.setInt32(start + 16, code);
    this.sent++;
    return writer.length - start - 4;
  }

  emptyReply(xid: number, zxid: Zxid, code: number): void {
    this.endReply(this.beginReply(xid, zxid), code);
  }

  frame(frame: Writer): void {
    this.writer.range(frame.bytes, 0, frame.length);
    this.sent++;
  }

  flush(): void {
    const writer = this.#writer;
    if (writer === undefined) return;
    this.#writer = undefined;
    // The socket holds on to what it is given until the client reads it. So it gets the writer's own buffer only if that
    // is well filled, and otherwise a copy of just the bytes.
    const isCopied = writer.length <= Math.max(LARGE_BYTES, writer.bytes.buffer.length / 4);
    this.#writtenBytes += writer.length;
    const isTaken = this.#socket.write(isCopied ? writer.take() : writer.written());
    if (isCopied || isTaken) this.#pool.takeBack(writer);
    if (!isTaken) this.#budget.recount(this);
  }
}
