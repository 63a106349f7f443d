import {
  type Capabilities,
  Code,
  type ConnectResponse,
  PASSWORD_BYTES,
  type Reader,
  type Zxid,
} from '@rookery/protocol';
import type { Chroot } from '../chroot.js';
import { type Address, formatAddress } from '../connect-string.js';
import { hasCode, RookeryError, serverError } from '../errors.js';
import { authenticate, closeSession, discover } from '../operations/control.js';
import type { Operation, Outcome, Script } from '../operations/operation.js';
import { sync } from '../operations/reads.js';
import { all, ask, runScript } from '../operations/script.js';
import type { Credential, SessionKey, Settings } from '../options.js';
import { abortError } from '../signals.js';
import type { Watches } from '../watches.js';
import { Connection, type ConnectionListener } from './connection.js';
import { Dialer, FIRST_PAUSE_MS } from './dialer.js';
import { type ClientHost, every, type Timer } from './host.js';
import { Lease } from './lease.js';
import { Pipeline } from './pipeline.js';
import { logIn } from './sasl.js';

/** What outlives a session, and hears what happens to it. */
export interface SessionOwner {
  readonly host: ClientHost;
  readonly members: readonly Address[];
  readonly settings: Settings;
  readonly chroot: Chroot;
  readonly watches: Watches;
  readonly credentials: readonly Credential[];
  /** Takes the body of a change feed's delivery. Returns the zxid that it reaches, or 0. */
  onDelivery(body: Reader): Zxid;
  /** Any connection has ended, even one that never became ready, or that the session's own end has closed. */
  onConnectionLost(): void;
  /** A connection is ready for the application's requests. */
  onConnected(): void;
  /** That connection is lost, and the session is looking for another. */
  onDisconnected(reason: Error): void;
  onEnded(reason: RookeryError): void;
}

/**
 * One session, from its first handshake until it expires or is closed, over as many connections as that takes. Each
 * connection goes through the same steps: the dialer picks an address, the handshake opens or resumes the session,
 * credentials and watches are restored, and then the pipeline sends the application's requests.
 */
export class Session {
  readonly #owner: SessionOwner;
  readonly #pipeline: Pipeline;
  readonly #dialer: Dialer;
  readonly #use = new AbortController();
  readonly #connectTimer: Timer;
  #key: SessionKey;
  #timeoutMs: number;
  #capabilities: Capabilities | undefined;
  #lease: Lease | undefined;
  #current: { readonly connection: Connection; readonly address: Address } | undefined;
  /** When the current connection became ready. Undefined if it has not. */
  #readyAtMs: number | undefined;
  /** Runs while there is no ready connection, if retries are limited. */
  #retryTimer: Timer | undefined;
  /** The newest txn that the application may know of. A member that is behind it refuses the handshake. */
  #seenZxid = 0;
  #hasEnded = false;

  /** Watches that are already set fire for changes after `watchedThroughZxid`. */
  constructor(owner: SessionOwner, resumed: SessionKey | undefined, watchedThroughZxid: Zxid) {
    const { host, settings } = owner;
    this.#owner = owner;
    this.#key = resumed ?? { id: 0n, password: Buffer.alloc(PASSWORD_BYTES) };
    this.#timeoutMs = settings.sessionTimeoutMs;
    this.#pipeline = new Pipeline(host, settings, owner.chroot, watchedThroughZxid);
    this.#dialer = new Dialer(host, owner.members, {
      attemptMs: () => this.#attemptMs,
      maxPauseMs: () => Math.min(settings.retryIntervalMs, this.#timeoutMs / 10),
      attempt: (address, name) => this.#connect(address, name),
      roundFailed: () => {
        if (this.signal.aborted) this.end(abortError(this.signal));
      },
    });
    this.#connectTimer = host.after(settings.connectTimeoutMs, () => {
      const message = `could not connect within ${settings.connectTimeoutMs} ms: tried ${this.#dialer.report}`;
      this.end(new RookeryError('CONNECT_FAILED', message));
    });
    this.#seekConnection(0);
  }

  get key(): SessionKey {
    return this.#key;
  }

  /** What the last member granted. */
  get timeoutMs(): number {
    return this.#timeoutMs;
  }

  /** What the last member offered. Undefined until the first connection is ready. */
  get capabilities(): Capabilities | undefined {
    return this.#capabilities;
  }

  /** The member that is connected now. */
  get address(): string | undefined {
    return this.#readyAtMs === undefined ? undefined : formatAddress(this.#current!.address);
  }

  /** Aborts when the session ends or starts to close. */
  get signal(): AbortSignal {
    return this.#use.signal;
  }

  /** Aborts when the session has had no answer for so long that it may soon expire. */
  get assurance(): AbortSignal | undefined {
    return this.#lease?.assurance;
  }

  get repliedZxid(): Zxid {
    return this.#pipeline.repliedZxid;
  }

  /** Calls `resolve` or `reject`, once. They are called in the midst of the pipeline's work, so they only take note. */
  send<T>(
    operation: Operation<T>,
    resolve: (result: T) => void,
    reject: (error: unknown) => void,
    signal?: AbortSignal,
  ): void {
    if (this.signal.aborted) reject(abortError(this.signal));
    else this.#pipeline.send(operation, resolve, reject, signal);
  }

  /** Lets the requests that were already made finish, unless no member can be reached. */
  close(reason: RookeryError, done: () => void): void {
    const finish = (): void => {
      this.end(reason);
      done();
    };
    if (this.#capabilities === undefined || this.signal.aborted) return finish();
    this.#use.abort(reason);
    const finishSoon = (): void => this.#owner.host.afterApplication(finish);
    this.#pipeline.send(closeSession(), finishSoon, finishSoon);
  }

  /** Stops at once, and does not tell the server. */
  end(reason: RookeryError): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#connectTimer.cancel();
    this.#retryTimer?.cancel();
    this.#dialer.stop();
    this.#lease?.stop();
    this.#current?.connection.destroy(reason);
    this.#pipeline.abandonAll(reason);
    this.#use.abort(reason);
    this.#owner.onEnded(reason);
  }

  get #attemptMs(): number {
    return Math.min(this.#timeoutMs, this.#owner.settings.connectTimeoutMs) / 4;
  }

  #seekConnection(delayMs: number): void {
    const { host, settings } = this.#owner;
    if (this.#hasEnded) return;
    if (settings.retries < Infinity) {
      this.#retryTimer = every(host, settings.retryIntervalMs, () => this.#pipeline.useRetries());
    }
    this.#dialer.start(delayMs);
  }

  #connect(address: Address, name: string): void {
    const { host, settings } = this.#owner;
    const { id: sessionId, password } = this.#key;
    const timeoutMs = settings.sessionTimeoutMs;
    const connection = new Connection(host, address, name, this.#listener);
    this.#current = { connection, address };
    const request = { lastZxidSeen: this.#seenZxid, timeoutMs, sessionId, password, readOnly: false };
    connection.handshake(request, this.#attemptMs);
  }

  #onGreeted({ sessionId, password, timeoutMs }: ConnectResponse, sentAtMs: number): void {
    if (timeoutMs <= 0) return this.end(serverError(Code.SessionExpired));
    const { connection } = this.#current!;
    this.#key = { id: sessionId, password };
    this.#timeoutMs = timeoutMs;
    this.#lease?.setTimeoutMs(timeoutMs);
    this.#lease ??= new Lease(this.#owner.host, sentAtMs, timeoutMs, () => {
      this.end(new RookeryError('SESSION_EXPIRED', `the session is lost: no answer for ${this.#timeoutMs} ms`));
    });
    this.#pipeline.attach(connection);
    runScript(this.#restore(), this.#pipeline.sendDirect, (outcome) => this.#onRestored(connection, outcome));
  }

  /** Credentials go first, because watches and requests are checked against them. */
  *#restore(): Script<Capabilities> {
    const { host, credentials, watches, settings } = this.#owner;
    if (settings.sasl !== undefined) yield* logIn(settings.sasl, host);
    yield* all(credentials.map((credential) => ask(authenticate(credential))));
    const steps = [...watches.restore(this.repliedZxid)];
    // The process that held the session before may have seen txns that this member has yet to apply.
    if (this.#capabilities === undefined && this.#key.id === settings.session?.id) steps.push(sync('/'));
    const results = yield* all([...steps, discover(settings.maxRequestBytes)].map(ask<unknown>));
    const capabilities = results.at(-1) as Capabilities;
    yield* this.#pipeline.recover(capabilities, this.#key.id);
    return capabilities;
  }

  #onRestored(connection: Connection, outcome: Outcome<Capabilities>): void {
    if ('error' in outcome) {
      const { error } = outcome;
      // Any other member would answer the same to these.
      if (hasCode(error, 'SESSION_EXPIRED', 'AUTH_FAILED', 'SASL_REQUIRED')) return this.end(error);
      return connection.destroy(error as Error);
    }
    this.#capabilities = outcome.value;
    this.#readyAtMs = this.#owner.host.now();
    this.#connectTimer.cancel();
    this.#retryTimer?.cancel();
    this.#pipeline.open(outcome.value);
    this.#owner.onConnected();
  }

  #onLost(reason: Error): void {
    const readyAtMs = this.#readyAtMs;
    this.#current = this.#readyAtMs = undefined;
    this.#pipeline.detach();
    this.#owner.onConnectionLost();
    if (this.#hasEnded) return;
    if (readyAtMs === undefined) return this.#dialer.failed(reason);
    if (!this.signal.aborted) this.#owner.onDisconnected(reason);
    // A member that takes connections only to drop them must not cause a busy loop.
    this.#seekConnection(this.#owner.host.now() - readyAtMs < FIRST_PAUSE_MS ? FIRST_PAUSE_MS : 0);
  }

  #onReply(xid: number, zxid: Zxid, code: number, body: Reader): void {
    // These four codes are about the session or the connection, and say nothing about the request.
    if (code === Code.SessionExpired || code === Code.SessionClosedRequireSasl) return this.end(serverError(code));
    if (code === Code.SessionMoved || code === Code.ConnectionLoss) {
      return this.#current?.connection.destroy(new Error('the member no longer serves this connection'));
    }
    this.#see(zxid);
    this.#pipeline.answer(xid, zxid, code, body, this.#lease!);
    // The server is about to close the connection. Later requests should go to the next one, and not be lost with it.
    if (code === Code.AuthFailed) this.#current?.connection.destroy(serverError(code));
  }

  #see(zxid: Zxid): void {
    if (zxid > this.#seenZxid) this.#seenZxid = zxid;
  }

  readonly #listener: ConnectionListener = {
    greeted: (response, sentAtMs) => this.#onGreeted(response, sentAtMs),
    reply: (xid, zxid, code, body) => this.#onReply(xid, zxid, code, body),
    event: (zxid, body) => {
      this.#see(zxid);
      this.#owner.watches.dispatch(body);
    },
    delivery: (body) => this.#see(this.#owner.onDelivery(body)),
    pong: (sentAtMs) => this.#lease?.renew(sentAtMs),
    lost: (reason) => this.#onLost(reason),
  };
}
