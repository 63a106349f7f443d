import { Writer, type Zxid } from '@rookery/protocol';
import type { Caller } from '@rookery/state';
import type { ClientSocket } from '../host.js';
import type { Burst, BurstLedger } from './burst.js';
import { OwedFrames } from './owed-frames.js';
import type { Sender, UnsentBudget } from './unsent-budget.js';

/** While this much is unsent, a connection's requests are not read and its feeds wait. */
export const CONGESTED_BYTES = 1 << 20;
/** The same, while the member's memory for replies is full. */
const CONGESTED_BYTES_WHEN_FULL = 128 << 10;
/** Events cannot be put off, so a client that lets this many bytes of them pile up unread is dropped. */
const MAX_UNREAD_EVENT_BYTES = 32 << 20;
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
  /** All of it comes after what is in the writer. */
  readonly #owed: OwedFrames;
  #writer: Writer | undefined;
  #writtenBytes = 0;
  #unreadEventBytes = 0;
  #sentAtOnce = 0;

  constructor(pool: OutputPool, budget: UnsentBudget, bursts: BurstLedger, owner: OutputOwner) {
    this.#pool = pool;
    this.#budget = budget;
    this.#owed = new OwedFrames(bursts);
    this.#owner = owner;
    this.#socket = owner.socket;
  }

  get writer(): Writer {
    return (this.#writer ??= this.#pool.lend(this));
  }

  /** Frames, of any kind. */
  get sent(): number {
    return this.#sentAtOnce + this.#owed.movedFrames;
  }

  /** Whether it is owed shared events, behind which all its other frames must wait. */
  get isBehind(): boolean {
    return !this.#owed.isEmpty;
  }

  /** Whether replies or other frames of its own wait behind shared events. */
  get hasFramesBehind(): boolean {
    return this.#owed.ownBytes > 0;
  }

  /** Shared events that it is still owed are left out. */
  get unsentBytes(): number {
    return (this.#writer?.length ?? 0) + this.#socket.bufferedBytes + this.#owed.ownBytes;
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
    this.#owed.clear();
  }

  drained(): void {
    this.#countEvents(0);
    this.#budget.recount(this);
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
    const length = writer.length - start;
    if (this.isBehind) {
      this.#owed.append(writer.bytes, start, length);
      writer.truncate(start);
    } else {
      this.#sentAtOnce++;
    }
    return length - 4;
  }

  emptyReply(xid: number, zxid: Zxid, code: number): void {
    this.endReply(this.beginReply(xid, zxid), code);
  }

  frame(frame: Writer, order?: number): void {
    if (this.isBehind) return this.#owed.append(frame.bytes, 0, frame.length, order);
    this.writer.range(frame.bytes, 0, frame.length);
    this.#sentAtOnce++;
  }

  event(frame: Writer, order: number): void {
    if (this.#countEvents(frame.length) > MAX_UNREAD_EVENT_BYTES)
      this.#owner.close('it does not read its watch events');
    else this.frame(frame, order);
  }

  follow(burst: Burst, caller: Caller): void {
    this.#owed.follow(burst, caller);
  }

  /** This and the next three are for use only while no shared burst can grow. */
  countOwedBytes(): number {
    return this.#owed.countSharedBytes() + this.#owed.ownBytes;
  }

  isOwedSharedEvents(): boolean {
    return this.#owed.countSharedBytes() > 0;
  }

  isOwedTooManyEvents(): boolean {
    return this.#countEvents(0) + this.#owed.countSharedBytes() > MAX_UNREAD_EVENT_BYTES;
  }

  /** Returns how many bytes it went through, which is `maxBytes` and the rest of a frame at most. */
  sendOwed(maxBytes: number): number {
    const unsentBefore = this.unsentBytes;
    const passedBytes = this.#owed.moveTo(this.writer, maxBytes);
    // Its own frames were unsent already, so what has been added is events.
    this.#unreadEventBytes = Math.max(
      Math.min(this.#unreadEventBytes, unsentBefore) + this.unsentBytes - unsentBefore,
      0,
    );
    return passedBytes;
  }

  /** The connection has closed, so it is owed nothing that happens from now on. */
  end(): void {
    this.#owed.end();
  }

  forgetOwed(): void {
    this.#owed.clear();
  }

  flush(): void {
    const writer = this.#writer;
    if (writer === undefined) return;
    this.#writer = undefined;
    if (writer.length === 0) return this.#pool.takeBack(writer);
    // The socket holds on to what it is given until the client reads it. So it gets the writer's own buffer only if that
    // is well filled, and otherwise a copy of just the bytes.
    const isCopied = writer.length <= Math.max(LARGE_BYTES, writer.bytes.buffer.length / 4);
    this.#writtenBytes += writer.length;
    const isTaken = this.#socket.write(isCopied ? writer.take() : writer.written());
    if (isCopied || isTaken) this.#pool.takeBack(writer);
    if (!isTaken) this.#budget.recount(this);
  }

  /** Which of the unsent bytes are events is not known, so this is an upper bound. */
  #countEvents(moreBytes: number): number {
    return (this.#unreadEventBytes = Math.min(this.#unreadEventBytes, this.unsentBytes) + moreBytes);
  }
}
