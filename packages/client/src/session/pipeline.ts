import {
  type Capabilities,
  Code,
  MalformedError,
  MAX_REMEMBERED_OUTCOMES,
  ONCE_HEADER_BYTES,
  Op,
  Queue,
  type Reader,
  writeOnceHeader,
  Xid,
  type Zxid,
} from '@rookery/protocol';
import type { Chroot } from '../chroot.js';
import { RookeryError, serverError, withoutStack } from '../errors.js';
import type { Operation, Script } from '../operations/operation.js';
import type { Send } from '../operations/script.js';
import type { Settings } from '../options.js';
import type { Connection } from './connection.js';
import type { Clock } from './host.js';
import type { Lease } from './lease.js';
import { judgeLostWrites } from './lost-writes.js';
import { Request } from './request.js';
import { Window } from './window.js';

const HEADER_BYTES = 8;
const MAX_XID = 2 ** 31 - 1;

/** Carries one session's requests, in the order of the calls, over one connection after another. */
export class Pipeline {
  readonly #clock: Clock;
  readonly #settings: Settings;
  readonly #chroot: Chroot;
  #waiting = new Queue<Request>();
  #window: Window;
  /** Requests that belong to the present connection, and fail with it. */
  readonly #direct = new Set<Request>();
  #connection: Connection | undefined;
  /** Undefined until the connection is ready for the application's requests. */
  #server: Capabilities | undefined;
  #isFlushScheduled = false;
  #lastXid = 0;
  #lastOnceId = 0;
  #repliedZxid: Zxid;

  constructor(clock: Clock, settings: Settings, chroot: Chroot, repliedZxid: Zxid) {
    this.#clock = clock;
    this.#settings = settings;
    this.#chroot = chroot;
    this.#window = new Window(settings.retries > 0);
    this.#repliedZxid = repliedZxid;
  }

  /** The zxid of the last reply. Every event up to it has arrived, and every unanswered write lies after it. */
  get repliedZxid(): Zxid {
    return this.#repliedZxid;
  }

  send<T>(
    operation: Operation<T>,
    resolve: (result: T) => void,
    reject: (error: unknown) => void,
    signal?: AbortSignal,
  ): void {
    const request = new Request(operation, resolve, reject);
    if (signal !== undefined) request.abandonOn(signal, this.#pathOf(request));
    this.#waiting.push(request);
    this.#scheduleFlush();
  }

  /** Sends ahead of the waiting requests, on the present connection only. */
  readonly sendDirect: Send = (operation, resolve, reject) => {
    if (this.#connection === undefined) return reject(serverError(Code.ConnectionLoss));
    const request = new Request(operation, resolve, reject);
    this.#direct.add(request);
    this.#write(this.#connection, request, 0, this.#clock.now());
    this.#scheduleFlush();
  };

  /** From now on direct requests are sent. The others wait for `open`. */
  attach(connection: Connection): void {
    this.#connection = connection;
  }

  /** Makes it safe to send the waiting writes to this server. It must finish before `open`. */
  *recover(server: Capabilities, sessionId: bigint): Script<void> {
    // If another process has used this session, a whole window of its writes may still be on the way. Their ids are
    // skipped, because a write of ours with the same id would be given their outcome.
    const isTakenOver = this.#lastOnceId === 0 && sessionId === this.#settings.session?.id;
    if (isTakenOver || server.lastRequestId > this.#lastOnceId) {
      this.#lastOnceId = server.lastRequestId + MAX_REMEMBERED_OUTCOMES;
    }
    const hasOnce = server.extensions.includes('once');
    const lost = [...this.#waiting].filter((request) => request.mayHaveRun && !(hasOnce && request.onceId > 0));
    if (lost.length > 0) yield* judgeLostWrites(lost, sessionId);
  }

  /** Lets the waiting requests go. */
  open(server: Capabilities): void {
    this.#server = server;
    this.#scheduleFlush();
  }

  /** Puts the unanswered requests back, ahead of those that were never sent. */
  detach(): void {
    this.#connection = this.#server = undefined;
    const again = new Queue<Request>();
    for (const request of this.#window) {
      if (this.#direct.has(request)) continue;
      request.lost(this.#repliedZxid);
      this.#useRetry(request);
      again.push(request);
    }
    for (const request of this.#waiting) again.push(request);
    this.#waiting = again;
    this.#window = new Window(this.#settings.retries > 0);
    // These go last, because the script that waits for them may end the session.
    const direct = [...this.#direct];
    this.#direct.clear();
    for (const request of direct) request.reject(serverError(Code.ConnectionLoss));
  }

  /** Called for each retry interval that passes without a connection. */
  useRetries(): void {
    for (const request of this.#waiting) this.#useRetry(request);
  }

  /** Call `detach` first, so that the unanswered requests are among the waiting ones. */
  abandonAll(cause: RookeryError): void {
    for (const request of this.#waiting) this.#abandon(request, cause);
    this.#waiting = new Queue();
  }

  /** Settles the oldest request, and renews the lease from the time when it was sent. */
  answer(xid: number, zxid: Zxid, code: number, body: Reader, lease: Lease): void {
    const request = this.#window.oldest;
    if (request?.xid !== xid) throw new MalformedError(`a reply has xid ${xid}, which is not the next`);
    const { opcode } = request.operation;
    this.#window.removeOldest();
    if (this.#direct.size > 0) this.#direct.delete(request);
    // A reply that comes before the last watch is restored does not show that every event up to its zxid has arrived.
    const isRestoring = opcode === Op.Auth || opcode === Op.SetWatches || opcode === Op.SetWatches2;
    if (zxid > 0 && !isRestoring) this.#repliedZxid = zxid;
    // ZooKeeper answers credentials without extending the session.
    if (xid !== Xid.Auth) lease.renew(request.sentAtMs);
    if (this.#waiting.length > 0) this.#scheduleFlush();
    if (!request.isSettled) this.#settle(request, code, body);
  }

  #settle(request: Request, code: number, body: Reader): void {
    const { operation } = request;
    if (code === operation.tolerated?.code) return request.resolve(operation.tolerated.result());
    if (code !== Code.Ok) {
      const error = this.#refusal(request, code);
      // The failure of a repetition says nothing about the first attempt.
      return request.verdict === 'repeatable' ? this.#abandon(request, error) : request.reject(error);
    }
    let result;
    try {
      result = operation.decode(body);
    } catch (error) {
      if (!(error instanceof MalformedError)) return request.reject(error);
      return this.#abandon(request, new RookeryError('PROTOCOL_ERROR', `the reply cannot be read: ${error.message}`));
    }
    request.resolve(result);
  }

  #refusal(request: Request, code: number): RookeryError {
    return withoutStack(() => serverError(code, { path: this.#pathOf(request) }));
  }

  #scheduleFlush(): void {
    if (this.#isFlushScheduled) return;
    this.#isFlushScheduled = true;
    this.#clock.afterInput(() => {
      this.#isFlushScheduled = false;
      if (this.#connection === undefined) return;
      if (this.#server !== undefined) this.#sendWaiting(this.#connection, this.#server);
      this.#connection.flush();
    });
  }

  #sendWaiting(connection: Connection, server: Capabilities): void {
    const hasOnce = server.extensions.includes('once');
    const nowMs = this.#clock.now();
    for (let request; (request = this.#waiting.at(0)) !== undefined; this.#waiting.shift()) {
      if (request.isSettled) continue;
      const { operation, verdict } = request;
      if (verdict !== undefined && verdict !== 'repeatable') {
        // Its outcome is already known, but it must not be settled before the requests that were made earlier.
        if (this.#window.oldest !== undefined) return;
        if (typeof verdict === 'object') request.resolve(verdict.result);
        else this.#abandon(request, serverError(Code.ConnectionLoss));
        continue;
      }
      const isOnce = hasOnce && operation.kind === 'write' && operation.opcode !== Op.Reconfig;
      const onceId = isOnce ? request.onceId || this.#lastOnceId + 1 : 0;
      if (!this.#window.admits(request, onceId)) return;
      const frameBytes = HEADER_BYTES + (onceId > 0 ? ONCE_HEADER_BYTES : 0) + request.bodyBytes;
      if (frameBytes > server.maxFrameBytes) {
        const message = `the request has ${frameBytes} bytes, and the server takes ${server.maxFrameBytes}`;
        this.#abandon(request, new RookeryError('REQUEST_TOO_LARGE', message, { path: this.#pathOf(request) }));
      } else if (operation.isNeeded?.() === false) {
        request.resolve(undefined);
      } else {
        this.#lastOnceId = Math.max(this.#lastOnceId, onceId);
        this.#write(connection, request, onceId, nowMs);
      }
    }
  }

  #write({ output }: Connection, request: Request, onceId: number, nowMs: number): void {
    const { opcode } = request.operation;
    request.sent(opcode === Op.Auth ? Xid.Auth : (this.#lastXid = (this.#lastXid % MAX_XID) + 1), onceId, nowMs);
    this.#window.add(request);
    const frame = output.beginFrame();
    output.int(request.xid);
    if (onceId === 0) output.int(opcode);
    else
      writeOnceHeader(output.int(Op.Once), {
        requestId: onceId,
        answeredThrough: this.#window.answeredThrough,
        opcode,
      });
    output.range(request.body, request.bodyAt, request.bodyBytes).endFrame(frame);
  }

  #useRetry(request: Request): void {
    if (request.isSettled || request.useRetry() <= this.#settings.retries) return;
    const path = this.#pathOf(request);
    this.#abandon(request, new RookeryError('CONNECTION_LOSS', 'no connection, and no retries left', { path }));
  }

  #abandon(request: Request, cause: RookeryError): void {
    request.abandon(cause, this.#pathOf(request));
  }

  #pathOf({ operation: { path } }: Request): string | undefined {
    return path === undefined ? undefined : this.#chroot.toClient(path);
  }
}
