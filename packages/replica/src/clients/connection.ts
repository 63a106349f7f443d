import {
  Code,
  FrameSplitter,
  hex,
  MalformedError,
  Op,
  Reader,
  readMultiHeader,
  traitsOf,
  type Writer,
  type Zxid,
} from '@rookery/protocol';
import { type Caller, type Outcome, READS, type Session } from '@rookery/state';
import type { Asker, Forwarder } from '../forwarder.js';
import type { ClientSocket, ReplicaHost } from '../host.js';
import type { Audit } from './audit.js';
import { type AuthenticationContext, Authenticator } from './authenticate.js';
import { Backlog, MAX_BYTES_IN_FLIGHT, type ReadReservations, type Waiting } from './backlog.js';
import type { Burst, BurstLedger } from './burst.js';
import { FeedRights } from './feed-rights.js';
import { Handshake, type HandshakeContext } from './handshake.js';
import type { LocalClient, LocalRequest } from './local-requests.js';
import { CONGESTED_BYTES, Output, type OutputPool } from './output.js';
import { mayHaveLargeReply, valueBytesOf } from './reply-size.js';
import type { Packets } from './traffic.js';
import type { UnsentBudget } from './unsent-budget.js';
import { Mode, type Watches } from './watches.js';

/** The clock is read once in this many light requests. */
const REQUESTS_PER_CLOCK_CHECK = 256;

/** A ping's frame is its length, an xid and the opcode. */
const isPing = (chunk: Buffer): boolean =>
  chunk.length === 12 && chunk.readInt32BE(0) === 8 && chunk.readInt32BE(8) === Op.Ping;

/** What a connection tells the member that it belongs to. */
export interface ConnectionEvents {
  received(connection: Connection, isLonePing: boolean): void;
  /** It had stopped with input left over, and may now be able to go on. */
  unblocked(connection: Connection): void;
  /** Its next reply is large, and the member's memory for replies is full. */
  needsRoom(connection: Connection): void;
  /** It is owed shared events, and may be able to take some. */
  owed(connection: Connection): void;
  tookSession(connection: Connection): void;
  /** The outcome of one of its writes has come. */
  answered(connection: Connection): void;
  synced(connection: Connection, zxid: Zxid): void;
  closed(connection: Connection, reason: string | undefined): void;
}

/** What all of a member's connections share. */
export type ConnectionContext = HandshakeContext &
  AuthenticationContext & {
    readonly options: { readonly maxFrameBytes: number };
    readonly host: Pick<ReplicaHost, 'now' | 'wake' | 'logger'>;
    readonly mode: { readonly isRetiring: boolean };
    readonly forwarder: Pick<Forwarder, 'forward' | 'isFull'>;
    readonly audit: Audit | undefined;
    readonly watches: Pick<Watches, 'add'>;
    readonly outputs: OutputPool;
    readonly unsent: UnsentBudget;
    readonly bursts: BurstLedger;
    readonly reservations: ReadReservations;
    readonly localRequests: ReadonlyMap<number, LocalRequest>;
    readonly events: ConnectionEvents;
  };

/**
 * One client's requests, answered in the order sent. Writes go to the leader at once. A read behind a write waits, and
 * runs after that write is applied and before the next one is.
 */
export class Connection implements Asker, LocalClient {
  readonly socket: ClientSocket;
  readonly output: Output;
  readonly feedRights: FeedRights;
  readonly #context: ConnectionContext;
  readonly #frames: FrameSplitter;
  readonly #backlog: Backlog;
  readonly #reader = new Reader();
  readonly #authenticator: Authenticator;
  #isPaused = false;
  /** Whether reading stopped with input possibly left over. */
  #isStalled = false;
  #handshake: Handshake | undefined;
  #heardAt = 0;
  #openedAt = 0;
  #sessionId = 0n;
  #connectionZxid: Zxid = 0;
  #received = 0;
  #isClosed = false;

  constructor(context: ConnectionContext, socket: ClientSocket) {
    this.#context = context;
    this.socket = socket;
    this.output = new Output(context.outputs, context.unsent, context.bursts, this);
    this.#authenticator = new Authenticator(context, this);
    this.feedRights = new FeedRights(this, context.replicated, context.options.skipAcl);
    this.#backlog = new Backlog(context.reservations);
    this.#frames = new FrameSplitter(context.options.maxFrameBytes);
  }

  get caller(): Caller {
    return this.#authenticator.caller;
  }

  /** 0 until the handshake is answered. */
  get sessionId(): bigint {
    return this.#sessionId;
  }

  /**
   * The txn by which this connection took its session. Its requests carry it to the leader as a fencing token: once the
   * session has moved on, they match no session and change nothing.
   */
  get connectionZxid(): Zxid {
    return this.#connectionZxid;
  }

  /** When the handshake arrived. */
  get openedAt(): number {
    return this.#openedAt;
  }

  get heardAt(): number {
    return this.#heardAt;
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  get packets(): Packets {
    return { received: this.#received, sent: this.output.sent };
  }

  get timeoutMs(): number | undefined {
    return this.#handshake?.timeoutMs;
  }

  /** The ensemble knows nothing of such a connection: it sends the leader nothing, and keeps no session alive. */
  get isReadOnly(): boolean {
    return this.#connectionZxid === 0 && this.#sessionId !== 0n;
  }

  get inFlight(): number {
    return this.#backlog.length;
  }

  get isCongested(): boolean {
    return this.output.isCongested;
  }

  heard(now: number): void {
    this.#heardAt = now;
  }

  /** Takes ownership of `chunk`. */
  receive(chunk: Buffer): void {
    if (this.#isClosed) return;
    // The handshake may wait for its turn, and its lease runs from when it came.
    if (this.#handshake === undefined) this.#openedAt = this.#context.host.now();
    const isLonePing = isPing(chunk) && !this.#isStalled && this.#frames.isEmpty;
    this.#frames.push(chunk);
    if (this.#isStalled && !this.#isPaused) {
      this.#isPaused = true;
      this.socket.pause();
    }
    this.#context.events.received(this, isLonePing);
  }

  /** The client has read much of what was holding it up. */
  drained(): void {
    this.output.drained();
    if (this.output.isBehind && !this.#isClosed) this.#context.events.owed(this);
    this.resumeSoon();
    this.#context.host.wake();
  }

  /** Handles requests until they run out, a limit is reached, or the time is `until`. Returns true in the last case. */
  pump(until: number): boolean {
    this.#isStalled = true;
    try {
      for (let count = 1; ; count++) {
        const wasLight = this.#serveOne();
        if (wasLight === undefined) break;
        if ((!wasLight || count % REQUESTS_PER_CLOCK_CHECK === 0) && this.#context.host.now() >= until) return true;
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

  tookSession(session: Pick<Session, 'id' | 'connectionZxid'>): void {
    this.#sessionId = session.id;
    this.#connectionZxid = session.connectionZxid;
    this.feedRights.attached(session.id);
    this.#context.events.tookSession(this);
    this.resumeSoon();
  }

  answered(outcome: Outcome): void {
    const write = this.#backlog.first;
    // A close is answered when the last ephemeral has gone, which may be some txns later.
    if (this.#isClosed || write === undefined || write.opcode === Op.CloseSession) return;
    if (!this.#holdsAnotherReply()) return;
    const { code, bytes, at, length } = outcome;
    const { output } = this;
    const start = output.beginReply(this.#backlog.take().xid, this.#appliedZxid);
    output.writer.range(bytes, at, length);
    const replyBytes = output.endReply(start, code);
    if (replyBytes > this.#context.options.maxFrameBytes) this.#warnOfLargeReply(write.opcode, replyBytes, undefined);
    if (write.opcode === Op.Sync) this.#context.events.synced(this, this.#appliedZxid);
    this.#answerReadsThatAreDue();
    this.#context.events.answered(this);
    this.resumeSoon();
  }

  sessionClosed(reason: string, final: boolean): void {
    const request = this.#backlog.first;
    if (request?.opcode !== Op.CloseSession) return this.close(reason);
    if (!final) return;
    this.output.emptyReply(request.xid, this.#appliedZxid, Code.Ok);
    this.close(undefined);
  }

  watchData(path: string): void {
    this.#context.watches.add(path, this, Mode.Data);
  }

  watchChildren(path: string): void {
    this.#context.watches.add(path, this, Mode.Children);
  }

  sendEvent(frame: Writer, order: number): void {
    if (!this.#isClosed) this.output.event(frame, order);
  }

  follow(burst: Burst): void {
    if (this.#isClosed) return;
    this.output.follow(burst, this.caller);
    this.#context.events.owed(this);
  }

  /** Whatever had stopped it may have passed. */
  resumeSoon(): void {
    if (this.#isStalled) this.#context.events.unblocked(this);
  }

  sendDelivery(frame: Writer): void {
    this.output.frame(frame);
  }

  /** What is already written is still sent. With no reason it is an ordinary end, and is not logged. */
  close(reason: string | undefined): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#backlog.clear();
    this.output.end();
    this.#context.events.closed(this, reason);
    if (reason !== undefined) this.#context.host.logger.info({ ...this.#describe(), reason }, 'closed a connection');
  }

  get #appliedZxid(): Zxid {
    return this.#context.replicated.state.appliedZxid;
  }

  /** Reads with no write behind them are left to `pump` if they may be costly, which shares out the time. */
  #answerReadsThatAreDue(): void {
    const backlog = this.#backlog;
    for (let read = backlog.first; read?.bytes !== undefined; read = backlog.first) {
      if (!backlog.hasWrite && (!read.isLight || this.isCongested || this.#lacksRoomForWaiting(read))) {
        this.#isStalled = true;
        return;
      }
      if (!this.#holdsAnotherReply()) return;
      this.#answerWaitingRead();
    }
  }

  /**
   * Closes the connection if it cannot. Only retries of a write with a large reply, or another client's write that
   * swells a value which it waits to read, can take it this far: a multi's own reply is under four times its size.
   */
  #holdsAnotherReply(): boolean {
    const { unsent, bursts, options } = this.#context;
    const limitBytes =
      unsent.isExceeded || bursts.isExceeded ? CONGESTED_BYTES : 4 * (MAX_BYTES_IN_FLIGHT + options.maxFrameBytes);
    if (this.output.unsentBytes > limitBytes) this.close('the replies to its pipelined requests are too large to hold');
    return !this.#isClosed;
  }

  #lacksRoomFor(opcode: number, request: Reader): boolean {
    const { unsent, replicated } = this.#context;
    return (unsent.isFull || this.output.isBehind) && mayHaveLargeReply(replicated.state.tree, opcode, request);
  }

  #lacksRoomForWaiting({ opcode, bytes, at, end }: Waiting): boolean {
    return this.#lacksRoomFor(opcode, this.#reader.reset(bytes!, at, end));
  }

  /** Returns whether it surely took little time, or undefined if there is nothing to do now. */
  #serveOne(): boolean | undefined {
    if (this.#backlog.length > 0 && !this.#backlog.hasWrite) {
      if (this.isCongested) return undefined;
      if (this.#lacksRoomForWaiting(this.#backlog.first!)) {
        // One that is behind is resumed as its events are sent.
        if (!this.output.isBehind) this.#context.events.needsRoom(this);
        return undefined;
      }
      this.#answerWaitingRead();
      return false;
    }
    if (!this.#takesRequests()) return undefined;
    const frame = this.#frames.next();
    if (frame === undefined) {
      this.#readOn();
      return undefined;
    }
    this.#received++;
    return this.#handle(frame);
  }

  #takesRequests(): boolean {
    if (this.#isClosed || this.#context.mode.isRetiring || this.isCongested) return false;
    if (this.#sessionId === 0n) return this.#handshake === undefined;
    return this.#backlog.length === 0 || (this.#backlog.hasRoom && !this.#context.forwarder.isFull);
  }

  /** Returns whether it surely took little time. */
  #handle(frame: Reader): boolean {
    if (this.#handshake === undefined) return this.#startHandshake(frame);
    const xid = frame.int();
    const opcode = frame.int();
    const traits = traitsOf(opcode);
    if (this.#authenticator.isOwed && opcode !== Op.CloseSession) {
      this.#authenticate(xid, opcode, frame);
    } else if (traits?.route === 'local') {
      const isLight = traits.cost === 'light';
      const isDue = this.#backlog.length === 0 && !this.#lacksRoomFor(opcode, frame);
      if (isDue) this.#answerLocally(xid, opcode, frame, traits.sendsEvents);
      else
        this.#backlog.addRead(
          xid,
          opcode,
          isLight,
          frame,
          valueBytesOf(this.#context.replicated.state.tree, opcode, frame),
        );
      return isLight;
    } else if (traits?.route === 'leader') {
      if (this.isReadOnly) this.#refuseWrite(xid, opcode);
      else this.#forward(xid, opcode, frame);
    } else if (traits?.route === 'immediate') {
      // A ping is answered out of turn, so that a client whose writes wait out an election still hears from its member.
      if (opcode === Op.Ping) this.output.emptyReply(xid, this.#appliedZxid, Code.Ok);
      else this.#authenticate(xid, opcode, frame);
    } else {
      if (this.#backlog.length === 0) this.output.emptyReply(xid, -1, Code.Unimplemented);
      this.close(`it sent the unknown opcode ${opcode}`);
    }
    return true;
  }

  #startHandshake(frame: Reader): true {
    const context = this.#context;
    this.#handshake = new Handshake(context, this, frame);
    this.#handshake.start();
    context.host.wake();
    return true;
  }

  #forward(xid: number, opcode: number, request: Reader): void {
    const { audit, forwarder, host } = this.#context;
    const asker = audit?.follow(this, opcode, request) ?? this;
    forwarder.forward(asker, this.#connectionZxid, this.caller.identities, opcode, request);
    this.#backlog.addWrite(xid, opcode, request);
    host.wake();
  }

  #authenticate(xid: number, opcode: number, frame: Reader): void {
    this.#authenticator.answer(xid, opcode, frame);
    this.feedRights.authenticated();
  }

  #refuseWrite(xid: number, opcode: number): void {
    const closes = opcode === Op.CloseSession;
    // A session that the ensemble knows can only be left to expire.
    const code =
      closes && this.#context.replicated.state.sessions.get(this.#sessionId) === undefined ? Code.Ok : Code.NotReadOnly;
    this.output.emptyReply(xid, this.#appliedZxid, code);
    if (closes) this.close(undefined);
  }

  #answerWaitingRead(): void {
    const { xid, opcode, bytes, at, end } = this.#backlog.take();
    const traits = traitsOf(opcode)!;
    this.#answerLocally(xid, opcode, this.#reader.reset(bytes!, at, end), 'sendsEvents' in traits);
  }

  #answerLocally(xid: number, opcode: number, request: Reader, sendsEvents = false): void {
    const { output } = this;
    const zxid = this.#appliedZxid;
    if (sendsEvents) return output.emptyReply(xid, zxid, this.#run(opcode, request));
    const { at } = request;
    const start = output.beginReply(xid, zxid);
    const bytes = output.endReply(start, this.#run(opcode, request));
    if (bytes <= this.#context.options.maxFrameBytes || opcode === Op.Backup) return;
    request.reset(request.bytes, at, request.end);
    if (opcode === Op.MultiRead) readMultiHeader(request);
    const hasPath = READS.has(opcode) && opcode !== Op.WhoAmI;
    this.#warnOfLargeReply(opcode, bytes, hasPath ? request.string() : undefined);
  }

  /** A stock client drops its connection over such a reply, and says nothing of which it was. */
  #warnOfLargeReply(opcode: number, bytes: number, path: string | undefined): void {
    this.#context.host.logger.warn(
      { ...this.#describe(), opcode, path, bytes },
      'a reply is larger than jute.maxbuffer',
    );
  }

  #run(opcode: number, request: Reader): Code {
    try {
      return this.#context.localRequests.get(opcode)!(this, request, this.output.writer);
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

  #describe(): object {
    return {
      client: `${this.socket.address}:${this.socket.port}`,
      session: this.#sessionId === 0n ? undefined : hex(this.#sessionId),
    };
  }
}
