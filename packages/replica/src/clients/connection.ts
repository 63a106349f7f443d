import {
  type Bytes,
  Code,
  FrameSplitter,
  hex,
  MalformedError,
  Op,
  Queue,
  Reader,
  type Writer,
  type Zxid,
} from '@rookery/protocol';
import { type Caller, type Outcome, type Session, type Viewer } from '@rookery/state';
import type { Asker } from '../forwarder.js';
import type { ClientSocket } from '../host.js';
import { Authenticator } from './authenticate.js';
import type { Clients } from './clients.js';
import type { FeedReader } from './feeds.js';
import { Handshake } from './handshake.js';
import { goesToLeader, isLight, LOCAL_REQUESTS, sendsEvents } from './local-requests.js';
import { Output } from './output.js';
import { Mode, type Watcher } from './watches.js';

/** Past either of these, the connection is not read until some of its requests are answered. */
export const MAX_REQUESTS_IN_FLIGHT = 2048;
export const MAX_BYTES_IN_FLIGHT = 16 << 20;
/** Events cannot wait, so a client that lets this many bytes of them pile up unread is dropped. */
export const MAX_UNREAD_EVENT_BYTES = 32 << 20;
/** The clock is read once in this many light requests. */
const REQUESTS_PER_CLOCK_CHECK = 256;

/** A request that waits for its turn to be answered. One that went to the leader has no `bytes`. */
interface Waiting {
  readonly xid: number;
  readonly opcode: number;
  /** Its size and its reply's, as far as can be told. */
  readonly weight: number;
  readonly bytes: Bytes | undefined;
  readonly at: number;
  readonly end: number;
}

/**
 * One client's requests, answered in the order sent. Writes go to the leader at once. A read behind a write waits, and
 * runs just after that write is applied and before the next one is.
 */
export class Connection implements Asker, Viewer, Watcher, FeedReader {
  readonly clients: Clients;
  readonly socket: ClientSocket;
  readonly output: Output;
  readonly #frames: FrameSplitter;
  readonly #waiting = new Queue<Waiting>();
  readonly #reader = new Reader();
  readonly #authenticator: Authenticator;
  #waitingBytes = 0;
  #unreadEventBytes = 0;
  #isPaused = false;
  /** Whether reading stopped with input possibly left over. */
  #isStalled = false;
  #handshake: Handshake | undefined;
  heardAt = 0;
  /** When the handshake arrived. */
  openedAt = 0;
  /** Set by the authenticator. */
  caller!: Caller;
  sessionId = 0n;
  attachment: Zxid = 0;
  received = 0;
  isClosed = false;

  constructor(clients: Clients, socket: ClientSocket) {
    this.clients = clients;
    this.socket = socket;
    this.output = new Output(clients.outputs, socket);
    this.#authenticator = new Authenticator(this);
    this.#frames = new FrameSplitter(clients.options.maxFrameBytes);
  }

  get timeoutMs(): number | undefined {
    return this.#handshake?.timeoutMs;
  }

  /** Such a connection has no attachment: it sends the leader nothing, and keeps no session alive. */
  get isReadOnly(): boolean {
    return this.attachment === 0 && this.sessionId !== 0n;
  }

  get inFlight(): number {
    return this.#waiting.length;
  }

  get isCongested(): boolean {
    return this.output.isCongested;
  }

  /** Takes ownership of `chunk`. */
  receive(chunk: Buffer): void {
    if (this.isClosed) return;
    this.#frames.push(chunk);
    if (this.#isStalled && !this.#isPaused) {
      this.#isPaused = true;
      this.socket.pause();
    }
    this.clients.heard(this);
  }

  /** The client has read what was holding it up. */
  drained(): void {
    this.#unreadEventBytes = 0;
    this.#resumeSoon();
    this.clients.host.wake();
  }

  /** Handles requests until they run out, a limit is reached, or the time is `until`. Returns true in the last case. */
  pump(until: number): boolean {
    this.#isStalled = true;
    try {
      for (let count = 1; this.#takesRequests(); count++) {
        const frame = this.#frames.next();
        if (frame === undefined) {
          this.#readOn();
          break;
        }
        this.received++;
        const wasLight = this.#handle(frame);
        if ((!wasLight || count % REQUESTS_PER_CLOCK_CHECK === 0) && this.clients.host.now() >= until) return true;
      }
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.close(error.message);
    }
    // Its own replies may have been all that congested it, and then no drain is coming.
    const wasCongested = this.#isStalled && this.isCongested;
    this.output.flush();
    return wasCongested && !this.isCongested;
  }

  attached(session: Pick<Session, 'id' | 'attachment'>): void {
    this.sessionId = session.id;
    this.attachment = session.attachment;
    this.clients.attached(this);
    this.#resumeSoon();
  }

  answered({ code, bytes, at, length }: Outcome): void {
    const write = this.#waiting.at(0);
    // A close is answered when the last ephemeral has gone, which may be some txns later.
    if (this.isClosed || write === undefined || write.opcode === Op.CloseSession) return;
    const { output } = this;
    const start = output.beginReply(this.#takeWaiting().xid, this.clients.state.appliedZxid);
    output.writer.range(bytes, at, length);
    output.endReply(start, code);
    while (!this.isClosed && this.#waiting.at(0)?.bytes !== undefined) {
      const read = this.#takeWaiting();
      this.#answerLocally(read.xid, read.opcode, this.#reader.reset(read.bytes!, read.at, read.end));
    }
    this.clients.answered(this);
    this.#resumeSoon();
  }

  sessionClosed(reason: string, final: boolean): void {
    const request = this.#waiting.at(0);
    if (request?.opcode !== Op.CloseSession) return this.close(reason);
    if (!final) return;
    this.output.emptyReply(request.xid, this.clients.state.appliedZxid, Code.Ok);
    this.close(undefined);
  }

  watch(path: string, mode: number): void {
    if (!this.isClosed) this.clients.watches.add(path, this, mode);
  }

  watchData(path: string): void {
    this.watch(path, Mode.Data);
  }

  watchChildren(path: string): void {
    this.watch(path, Mode.Children);
  }

  sendEvent(frame: Writer): void {
    if (this.isClosed) return;
    this.#unreadEventBytes = this.socket.bufferedBytes > 0 ? this.#unreadEventBytes + frame.length : 0;
    if (this.#unreadEventBytes > MAX_UNREAD_EVENT_BYTES) this.close('it does not read its watch events');
    else this.output.frame(frame);
  }

  sendDelivery(frame: Writer): void {
    this.output.frame(frame);
  }

  /** What is already written is still sent. With no reason it is an ordinary end, and is not logged. */
  close(reason: string | undefined): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.clients.closed(this, reason);
    if (reason !== undefined) this.clients.host.logger.info({ ...this.#describe(), reason }, 'closed a connection');
  }

  #takesRequests(): boolean {
    if (this.isClosed || this.clients.isRetiring || this.isCongested) return false;
    if (this.sessionId === 0n) return this.#handshake === undefined;
    const waiting = this.#waiting;
    if (waiting.length === 0) return true;
    // Reads with a write behind them cannot be put off, so nothing goes behind one that may be costly.
    const last = waiting.at(waiting.length - 1)!;
    if (last.bytes === undefined ? last.opcode === Op.CloseSession : !isLight(last.opcode)) return false;
    return (
      waiting.length < MAX_REQUESTS_IN_FLIGHT &&
      this.#waitingBytes < MAX_BYTES_IN_FLIGHT &&
      !this.clients.forwarder.isFull
    );
  }

  /** Returns whether it surely took little time. */
  #handle(frame: Reader): boolean {
    const { clients } = this;
    if (this.#handshake === undefined) {
      this.openedAt = clients.host.now();
      this.#handshake = new Handshake(this, frame);
      this.#handshake.start();
      clients.host.wake();
      return true;
    }
    const xid = frame.int();
    const opcode = frame.int();
    if (this.#authenticator.isOwed && opcode !== Op.CloseSession) {
      this.#authenticator.answer(xid, opcode, frame);
      return true;
    }
    if (LOCAL_REQUESTS.has(opcode)) {
      if (this.#waiting.length === 0) this.#answerLocally(xid, opcode, frame);
      else this.#wait(xid, opcode, frame, frame.bytes, clients.state.tree.largestValueBytes);
      return isLight(opcode);
    }
    if (goesToLeader(opcode)) {
      if (this.isReadOnly) return this.#refuseWrite(xid, opcode);
      const asker = clients.audit?.follow(this, opcode, frame) ?? this;
      clients.forwarder.forward(asker, this.attachment, this.caller.identities, opcode, frame);
      this.#wait(xid, opcode, frame, undefined, 0);
      clients.host.wake();
    } else if (opcode === Op.Ping) {
      // Out of turn, so that a client whose writes wait out an election still hears from its member.
      this.output.emptyReply(xid, clients.state.appliedZxid, Code.Ok);
    } else if (opcode === Op.Auth || opcode === Op.Sasl) {
      this.#authenticator.answer(xid, opcode, frame);
    } else {
      if (this.#waiting.length === 0) this.output.emptyReply(xid, -1, Code.Unimplemented);
      this.close(`it sent the unknown opcode ${opcode}`);
    }
    return true;
  }

  #refuseWrite(xid: number, opcode: number): true {
    const closes = opcode === Op.CloseSession;
    // A session that the ensemble knows can only be left to expire.
    const code = closes && this.clients.state.sessions.get(this.sessionId) === undefined ? Code.Ok : Code.NotReadOnly;
    this.output.emptyReply(xid, this.clients.state.appliedZxid, code);
    if (closes) this.close(undefined);
    return true;
  }

  #wait(xid: number, opcode: number, { at, end }: Reader, bytes: Bytes | undefined, replyBytes: number): void {
    const weight = end - at + replyBytes;
    this.#waiting.push({ xid, opcode, weight, bytes, at, end });
    this.#waitingBytes += weight;
  }

  #takeWaiting(): Waiting {
    const request = this.#waiting.shift()!;
    this.#waitingBytes -= request.weight;
    return request;
  }

  #answerLocally(xid: number, opcode: number, request: Reader): void {
    const { output, clients } = this;
    const zxid = clients.state.appliedZxid;
    if (sendsEvents(opcode)) return output.emptyReply(xid, zxid, this.#run(opcode, request));
    const { at } = request;
    const start = output.beginReply(xid, zxid);
    const bytes = output.endReply(start, this.#run(opcode, request));
    if (bytes <= clients.options.maxFrameBytes) return;
    const path =
      opcode === Op.MultiRead || opcode === Op.WhoAmI
        ? undefined
        : request.reset(request.bytes, at, request.end).string();
    clients.host.logger.warn({ ...this.#describe(), opcode, path, bytes }, 'a reply is larger than jute.maxbuffer');
  }

  #run(opcode: number, request: Reader): Code {
    try {
      return LOCAL_REQUESTS.get(opcode)!(this, request, this.output.writer);
    } catch (error) {
      if (error instanceof MalformedError) return Code.MarshallingError;
      throw error;
    }
  }

  #readOn(): void {
    this.#isStalled = false;
    if (!this.#isPaused) return;
    this.#isPaused = false;
    this.socket.resume();
  }

  #resumeSoon(): void {
    if (this.#isStalled) this.clients.queue(this);
  }

  #describe(): object {
    return {
      client: `${this.socket.address}:${this.socket.port}`,
      session: this.sessionId === 0n ? undefined : hex(this.sessionId),
    };
  }
}
