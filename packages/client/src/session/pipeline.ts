import {
  type Capabilities,
  Code,
  MalformedError,
  MAX_REMEMBERED_OUTCOMES,
  Op,
  Queue,
  type Reader,
  Xid,
  type Zxid,
} from '@rookery/protocol';
import type { Chroot } from '../chroot.js';
import { RookeryError, serverError } from '../errors.js';
import type { Operation } from '../operations/operation.js';
import type { Settings } from '../options.js';
import { abortError, onAbort } from '../signals.js';
import type { Connection } from './connection.js';
import { judgeLostWrites } from './evidence.js';
import { Request } from './request.js';
import { Window } from './window.js';

const HEADER_BYTES = 8;
const ONCE_HEADER_BYTES = 20;
const MAX_XID = 2 ** 31 - 1;

/** Carries one session's requests, in the order of the calls, over one connection after another. */
export class Pipeline {
  /** The zxid of the last reply. Every event up to it has arrived, and every unanswered write lies after it. */
  repliedZxid: Zxid;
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

  constructor(settings: Settings, chroot: Chroot, repliedZxid: Zxid) {
    this.#settings = settings;
    this.#chroot = chroot;
    this.#window = new Window(settings.retries > 0);
    this.repliedZxid = repliedZxid;
  }

  submit<T>(operation: Operation<T>, signal?: AbortSignal): Promise<T> {
    const request = new Request(operation);
    if (signal !== undefined) request.stopListening = onAbort(signal, () => this.#abandon(request, abortError(signal)));
    this.#waiting.push(request);
    this.#scheduleFlush();
    return request.promise;
  }

  /** Sends ahead of the waiting requests, on this connection only. */
  readonly direct = <T>(operation: Operation<T>): Promise<T> => {
    if (this.#connection === undefined) return Promise.reject(serverError(Code.ConnectionLoss));
    const request = new Request(operation);
    this.#direct.add(request);
    this.#send(this.#connection, request);
    this.#scheduleFlush();
    return request.promise;
  };

  attach(connection: Connection): void {
    this.#connection = connection;
  }

  /** Finds out what became of writes that the server cannot recognise, then lets the waiting requests go. */
  async open(server: Capabilities, sessionId: bigint): Promise<void> {
    // Another process has used this session, and may still have a window of writes on their way.
    if (
      server.lastRequestId > this.#lastOnceId ||
      (this.#lastOnceId === 0 && sessionId === this.#settings.session?.id)
    ) {
      this.#lastOnceId = server.lastRequestId + MAX_REMEMBERED_OUTCOMES;
    }
    const hasOnce = server.extensions.includes('once');
    const lost = [...this.#waiting].filter((request) => request.mayHaveRun && !(hasOnce && request.onceId > 0));
    if (lost.length > 0) await judgeLostWrites(lost, this.direct, sessionId);
    if (this.#connection === undefined) throw serverError(Code.ConnectionLoss);
    this.#server = server;
    this.#scheduleFlush();
  }

  /** Puts the unanswered requests back, ahead of those that were never sent. */
  detach(): void {
    this.#connection = this.#server = undefined;
    const again = new Queue<Request>();
    for (const request of this.#window) {
      if (this.#direct.delete(request)) {
        request.reject(serverError(Code.ConnectionLoss));
        continue;
      }
      if (request.mayHaveRun) request.lostAfterZxid ??= this.repliedZxid;
      this.#useRetry(request);
      again.push(request);
    }
    for (const request of this.#waiting) again.push(request);
    this.#waiting = again;
    this.#window = new Window(this.#settings.retries > 0);
  }

  /** Called for each retry interval that passes without a connection. */
  useRetries(): void {
    for (const request of this.#waiting) this.#useRetry(request);
  }

  /** Only after `detach`. */
  abandonAll(cause: RookeryError): void {
    for (const request of this.#waiting) this.#abandon(request, cause);
    this.#waiting = new Queue();
  }

  /** Settles the oldest request. Returns when it was sent, if its answer shows that the session was alive then. */
  answer(xid: number, zxid: Zxid, code: number, body: Reader): number | undefined {
    const request = this.#window.oldest;
    if (request?.xid !== xid) throw new MalformedError(`a reply has xid ${xid}, which is not the next`);
    const { opcode } = request.operation;
    this.#window.removeOldest();
    if (this.#direct.size > 0) this.#direct.delete(request);
    // Until every watch is restored, some have yet to report what they missed.
    const isRestoring = opcode === Op.Auth || opcode === Op.SetWatches || opcode === Op.SetWatches2;
    if (zxid > 0 && !isRestoring) this.repliedZxid = zxid;
    if (!request.isSettled) this.#settle(request, code, body);
    if (this.#waiting.length > 0) this.#scheduleFlush();
    return xid === Xid.Auth ? undefined : request.sentAtMs;
  }

  #settle(request: Request, code: number, body: Reader): void {
    const { operation } = request;
    try {
      if (code === Code.Ok) return request.resolve(operation.decode(body));
      if (code === operation.tolerated?.code) return request.resolve(operation.tolerated.result());
      const error = serverError(code, { path: this.#pathOf(request) });
      // That a repetition failed says nothing about the first attempt.
      if (request.verdict === 'repeatable') this.#abandon(request, error);
      else request.reject(error);
    } catch (error) {
      if (!(error instanceof MalformedError)) return request.reject(error);
      this.#abandon(request, new RookeryError('PROTOCOL_ERROR', `the reply cannot be read: ${error.message}`));
    }
  }

  #scheduleFlush(): void {
    if (this.#isFlushScheduled) return;
    this.#isFlushScheduled = true;
    setImmediate(() => {
      this.#isFlushScheduled = false;
      if (this.#connection === undefined) return;
      if (this.#server !== undefined) this.#sendWaiting(this.#connection, this.#server);
      this.#connection.flush();
    });
  }

  #sendWaiting(connection: Connection, server: Capabilities): void {
    const hasOnce = server.extensions.includes('once');
    const nowMs = performance.now();
    for (let request; (request = this.#waiting.at(0)) !== undefined; this.#waiting.shift()) {
      if (request.isSettled) continue;
      const { operation, verdict } = request;
      if (verdict !== undefined && verdict !== 'repeatable') {
        // Its result is known, but results come in the order of the calls.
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
        request.onceId = onceId;
        this.#lastOnceId = Math.max(this.#lastOnceId, onceId);
        this.#send(connection, request, nowMs);
      }
    }
  }

  #send({ output }: Connection, request: Request, nowMs = performance.now()): void {
    const { opcode, kind } = request.operation;
    request.xid = opcode === Op.Auth ? Xid.Auth : (this.#lastXid = (this.#lastXid % MAX_XID) + 1);
    request.sentAtMs = nowMs;
    request.mayHaveRun = kind === 'write';
    this.#window.add(request);
    const frame = output.beginFrame();
    output.int(request.xid);
    if (request.onceId > 0) output.int(Op.Once).long(request.onceId).long(this.#window.answeredThrough);
    output.int(opcode).range(request.body, request.bodyAt, request.bodyBytes).endFrame(frame);
  }

  #useRetry(request: Request): void {
    if (request.isSettled || ++request.retries <= this.#settings.retries) return;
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
