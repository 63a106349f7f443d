import {
  Code,
  FrameSplitter,
  hex,
  MalformedError,
  Op,
  Reader,
  readMultiHeader,
  type Writer,
  type Zxid,
} from '@rookery/protocol';
import { type Caller, type Outcome, READS, type Session, type Viewer } from '@rookery/state';
import type { Asker } from '../forwarder.js';
import type { ClientSocket } from '../host.js';
import { Authenticator } from './authenticate.js';
import { Backlog, MAX_BYTES_IN_FLIGHT } from './backlog.js';
import type { Clients } from './clients.js';
import { FeedRights } from './feed-rights.js';
import type { FeedReader } from './feeds.js';
import { Handshake } from './handshake.js';
import { goesToLeader, isLight, LOCAL_REQUESTS, sendsEvents } from './local-requests.js';
import { Output } from './output.js';
import { Mode, type Watcher } from './watches.js';

/** Events cannot wait, so a client that lets this many bytes of them pile up unread is dropped. */
export const MAX_UNREAD_EVENT_BYTES = 32 << 20;
/** The clock is read once in this many light requests. */
const REQUESTS_PER_CLOCK_CHECK = 256;

/**
 * One client's requests, answered in the order sent. Writes go to the leader at once. A read behind a write waits, and
 * runs after that write is applied and before the next one is.
 */
export class Connection implements Asker, Viewer, Watcher, FeedReader {
  readonly clients: Clients;
  readonly socket: ClientSocket;
  readonly output: Output;
  readonly feedRights: FeedRights = new FeedRights(this);
  readonly #frames: FrameSplitter;
  readonly #backlog: Backlog;
  readonly #reader = new Reader();
  readonly #authenticator: Authenticator;
  #unreadEventBytes = 0;
  #isPaused = false;
  /** Whether reading stopped with input possibly left over. */
  #isStalled = false;
  #handshake: Handshake | undefined;
  heardAt = 0;
  touchedRound = 0;
  /** When the handshake arrived. */
  openedAt = 0;
  /** Set by the authenticator. */
  caller!: Caller;
  sessionId = 0n;
  attachment: Zxid = 0;
  received = 0;
  heldBytes = 0;
  isClosed = false;

  constructor(clients: Clients, socket: ClientSocket) {
    this.clients = clients;
    this.socket = socket;
    this.output = new Output(clients.outputs, socket);
    this.#authenticator = new Authenticator(this);
    this.#backlog = new Backlog(clients);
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
    return this.#backlog.length;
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
      for (let count = 1; ; count++) {
        const wasLight = this.#serveOne();
        if (wasLight === undefined) break;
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
    this.feedRights.attached(session.id);
    this.clients.attached(this);
    this.#resumeSoon();
  }

  answered(outcome: Outcome): void {
    const write = this.#backlog.first;
    // A close is answered when the last ephemeral has gone, which may be some txns later.
    if (this.isClosed || write === undefined || write.opcode === Op.CloseSession) return;
    if (!this.#holdsAnotherReply()) return;
    const { code, bytes, at, length } = outcome;
    const { output } = this;
    const start = output.beginReply(this.#backlog.take().xid, this.clients.state.appliedZxid);
    output.writer.range(bytes, at, length);
    const replyBytes = output.endReply(start, code);
    if (replyBytes > this.clients.options.maxFrameBytes) this.#warnOfLargeReply(write.opcode, replyBytes, undefined);
    this.#answerReadsThatAreDue();
    this.clients.answered(this);
    this.#resumeSoon();
  }

  sessionClosed(reason: string, final: boolean): void {
    const request = this.#backlog.first;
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
    this.#unreadEventBytes = Math.min(this.#unreadEventBytes, this.output.unsentBytes) + frame.length;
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
    this.#backlog.clear();
    this.clients.closed(this, reason);
    if (reason !== undefined) this.clients.host.logger.info({ ...this.#describe(), reason }, 'closed a connection');
  }

  /** Reads with no write behind them are left to `pump` if they may be costly, which shares out the time. */
  #answerReadsThatAreDue(): void {
    const backlog = this.#backlog;
    for (let read = backlog.first; read?.bytes !== undefined; read = backlog.first) {
      if (!backlog.hasWrite && (!isLight(read.opcode) || this.isCongested)) {
        this.#isStalled = true;
        return;
      }
      if (!this.#holdsAnotherReply()) return;
      this.#answerWaitingRead();
    }
  }

  /**
   * Closes the connection if it cannot. Only retries of a write with a large reply, or another client's write of a
   * value larger than any before, can take it this far: a multi's own reply is under four times its size.
   */
  #holdsAnotherReply(): boolean {
    if (this.output.unsentBytes > 4 * (MAX_BYTES_IN_FLIGHT + this.clients.options.maxFrameBytes)) {
      this.close('the replies to its pipelined requests are too large to hold');
    }
    return !this.isClosed;
  }

  /** Returns whether it surely took little time, or undefined if there is nothing to do now. */
  #serveOne(): boolean | undefined {
    if (this.#backlog.length > 0 && !this.#backlog.hasWrite) {
      if (this.isCongested) return undefined;
      this.#answerWaitingRead();
      return false;
    }
    if (!this.#takesRequests()) return undefined;
    const frame = this.#frames.next();
    if (frame === undefined) {
      this.#readOn();
      return undefined;
    }
    this.received++;
    return this.#handle(frame);
  }

  #takesRequests(): boolean {
    if (this.isClosed || this.clients.isRetiring || this.isCongested) return false;
    if (this.sessionId === 0n) return this.#handshake === undefined;
    return this.#backlog.length === 0 || (this.#backlog.hasRoom && !this.clients.forwarder.isFull);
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
      this.#authenticate(xid, opcode, frame);
      return true;
    }
    if (LOCAL_REQUESTS.has(opcode)) {
      if (this.#backlog.length === 0) this.#answerLocally(xid, opcode, frame);
      else this.#backlog.addRead(xid, opcode, frame, clients.state.tree.largestValueBytes);
      return isLight(opcode);
    }
    if (goesToLeader(opcode)) {
      if (this.isReadOnly) return this.#refuseWrite(xid, opcode);
      const asker = clients.audit?.follow(this, opcode, frame) ?? this;
      clients.forwarder.forward(asker, this.attachment, this.caller.identities, opcode, frame);
      this.#backlog.addWrite(xid, opcode, frame);
      clients.host.wake();
    } else if (opcode === Op.Ping) {
      // Out of turn, so that a client whose writes wait out an election still hears from its member.
      this.output.emptyReply(xid, clients.state.appliedZxid, Code.Ok);
    } else if (opcode === Op.Auth || opcode === Op.Sasl) {
      this.#authenticate(xid, opcode, frame);
    } else {
      if (this.#backlog.length === 0) this.output.emptyReply(xid, -1, Code.Unimplemented);
      this.close(`it sent the unknown opcode ${opcode}`);
    }
    return true;
  }

  #authenticate(xid: number, opcode: number, frame: Reader): void {
    this.#authenticator.answer(xid, opcode, frame);
    this.feedRights.authenticated();
  }

  #refuseWrite(xid: number, opcode: number): true {
    const closes = opcode === Op.CloseSession;
    // A session that the ensemble knows can only be left to expire.
    const code = closes && this.clients.state.sessions.get(this.sessionId) === undefined ? Code.Ok : Code.NotReadOnly;
    this.output.emptyReply(xid, this.clients.state.appliedZxid, code);
    if (closes) this.close(undefined);
    return true;
  }

  #answerWaitingRead(): void {
    const { xid, opcode, bytes, at, end } = this.#backlog.take();
    this.#answerLocally(xid, opcode, this.#reader.reset(bytes!, at, end));
  }

  #answerLocally(xid: number, opcode: number, request: Reader): void {
    const { output, clients } = this;
    const zxid = clients.state.appliedZxid;
    if (sendsEvents(opcode)) return output.emptyReply(xid, zxid, this.#run(opcode, request));
    const { at } = request;
    const start = output.beginReply(xid, zxid);
    const bytes = output.endReply(start, this.#run(opcode, request));
    if (bytes <= clients.options.maxFrameBytes || opcode === Op.Backup) return;
    request.at = at;
    if (opcode === Op.MultiRead) readMultiHeader(request);
    const hasPath = READS.has(opcode) && opcode !== Op.WhoAmI;
    this.#warnOfLargeReply(opcode, bytes, hasPath ? request.string() : undefined);
  }

  /** A stock client drops its connection over such a reply, and says nothing of which it was. */
  #warnOfLargeReply(opcode: number, bytes: number, path: string | undefined): void {
    this.clients.host.logger.warn(
      { ...this.#describe(), opcode, path, bytes },
      'a reply is larger than jute.maxbuffer',
    );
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
