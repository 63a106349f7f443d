import { setTimeout as sleep } from 'node:timers/promises';
import { type Capabilities, Code, PASSWORD_BYTES, type Reader, type Zxid } from '@rookery/protocol';
import type { Chroot } from '../chroot.js';
import { type Address, formatAddress } from '../connect-string.js';
import { hasCode, RookeryError, serverError } from '../errors.js';
import type { Deliveries } from '../feed/deliveries.js';
import { authenticate, closeSession, discover } from '../operations/control.js';
import type { Operation } from '../operations/operation.js';
import { sync } from '../operations/reads.js';
import type { Credential, SessionKey, Settings } from '../options.js';
import { abortError } from '../signals.js';
import type { Watches } from '../watches.js';
import { Connection, type ConnectionListener } from './connection.js';
import { openSocket, resolveAddresses, shuffled } from './dial.js';
import { Lease } from './lease.js';
import { Pipeline } from './pipeline.js';
import { logIn } from './sasl.js';

const FIRST_PAUSE_MS = 20;

/** What outlives a session. */
export interface SessionOwner {
  readonly hosts: readonly Address[];
  readonly settings: Settings;
  readonly chroot: Chroot;
  readonly watches: Watches;
  readonly deliveries: Deliveries;
  readonly credentials: readonly Credential[];
  onConnected(): void;
  onDisconnected(reason: Error): void;
  onEnded(reason: RookeryError): void;
}

/** One session, from its first handshake until it expires or is closed, over as many connections as that takes. */
export class Session {
  key: SessionKey;
  timeoutMs: number;
  /** What the last member offered. Undefined until the first connection is ready. */
  capabilities: Capabilities | undefined;
  /** The member that is connected now. */
  address: string | undefined;
  readonly #owner: SessionOwner;
  readonly #pipeline: Pipeline;
  readonly #life = new AbortController();
  readonly #use = new AbortController();
  /** Why each address last failed. */
  readonly #failures = new Map<string, string>();
  readonly #connectTimer: NodeJS.Timeout;
  /** In the order of trying: one that has been tried moves to the back. */
  readonly #hosts: Address[];
  #lease: Lease | undefined;
  #connection: Connection | undefined;
  /** The newest txn that the application may know of. No member that is behind it will take this session. */
  #seenZxid = 0;

  /** Watches that are already set fire for changes after `watchedThroughZxid`. */
  constructor(owner: SessionOwner, resumed: SessionKey | undefined, watchedThroughZxid: Zxid) {
    const { settings } = owner;
    this.#owner = owner;
    this.#hosts = shuffled(owner.hosts);
    this.key = resumed ?? { id: 0n, password: Buffer.alloc(PASSWORD_BYTES) };
    this.timeoutMs = settings.sessionTimeoutMs;
    this.#pipeline = new Pipeline(settings, owner.chroot, watchedThroughZxid);
    this.#connectTimer = setTimeout(() => this.end(this.#connectFailure()), settings.connectTimeoutMs);
    this.#run().catch((error: unknown) => {
      if (error instanceof RookeryError) this.end(error);
      else if (!this.#life.signal.aborted) throw error;
    });
  }

  /** Aborts when the session ends or starts to close. */
  get signal(): AbortSignal {
    return this.#use.signal;
  }

  /** Aborts when the session has been out of touch for so long that it may soon expire. */
  get assurance(): AbortSignal | undefined {
    return this.#lease?.assurance;
  }

  get repliedZxid(): Zxid {
    return this.#pipeline.repliedZxid;
  }

  submit<T>(operation: Operation<T>, signal?: AbortSignal): Promise<T> {
    return this.signal.aborted ? Promise.reject(abortError(this.signal)) : this.#pipeline.submit(operation, signal);
  }

  /** Lets the requests that were already made finish, unless no member can be reached. */
  async close(reason: RookeryError): Promise<void> {
    if (this.capabilities !== undefined && !this.signal.aborted) {
      this.#use.abort(reason);
      await this.#pipeline.submit(closeSession()).catch(() => {});
    }
    this.end(reason);
  }

  /** Stops at once, without a word to the server. */
  end(reason: RookeryError): void {
    if (this.#life.signal.aborted) return;
    this.#life.abort(reason);
    clearTimeout(this.#connectTimer);
    this.#lease?.stop();
    this.#connection?.destroy(reason);
    this.#pipeline.abandonAll(reason);
    this.#use.abort(reason);
    this.#owner.onEnded(reason);
  }

  async #run(): Promise<void> {
    const { signal } = this.#life;
    for (;;) {
      const connection = await this.#connectToAny();
      signal.throwIfAborted();
      clearTimeout(this.#connectTimer);
      const connectedAtMs = performance.now();
      this.#owner.onConnected();
      const reason = await connection.closed;
      signal.throwIfAborted();
      if (!this.signal.aborted) this.#owner.onDisconnected(reason);
      // A member that takes connections only to drop them must not cause a busy loop.
      if (performance.now() - connectedAtMs < FIRST_PAUSE_MS) await sleep(FIRST_PAUSE_MS, undefined, { signal });
    }
  }

  async #connectToAny(): Promise<Connection> {
    const { retries, retryIntervalMs } = this.#owner.settings;
    const retryTimer = retries < Infinity ? setInterval(() => this.#pipeline.useRetries(), retryIntervalMs) : undefined;
    try {
      for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs *= 2) {
        const connection = await this.#tryEachHost();
        if (connection !== undefined) return connection;
        if (this.signal.aborted) throw abortError(this.signal);
        pauseMs = Math.min(pauseMs, retryIntervalMs, this.timeoutMs / 10);
        await sleep(pauseMs * (0.5 + Math.random() / 2), undefined, { signal: this.#life.signal });
      }
    } finally {
      clearInterval(retryTimer);
    }
  }

  async #tryEachHost(): Promise<Connection | undefined> {
    const { signal } = this.#life;
    const attemptMs = Math.min(this.timeoutMs, this.#owner.settings.connectTimeoutMs) / 4;
    const noteFailure = (name: string) => (error: NodeJS.ErrnoException) => {
      signal.throwIfAborted();
      if (hasCode(error, 'SESSION_EXPIRED', 'AUTH_FAILED', 'SASL_REQUIRED')) throw error;
      this.#failures.set(name, error.syscall === undefined ? error.message : String(error.code));
      return undefined;
    };
    for (const host of this.#hosts.slice()) {
      this.#hosts.push(...this.#hosts.splice(0, 1));
      const name = formatAddress(host);
      for (const address of (await resolveAddresses(host, attemptMs, signal).catch(noteFailure(name))) ?? []) {
        const label = address.host === host.host ? name : `${name} at ${address.host}`;
        const connection = await this.#connect(address, host.host, attemptMs).catch(noteFailure(label));
        if (connection !== undefined) return connection;
      }
    }
    return undefined;
  }

  async #connect(address: Address, name: string, attemptMs: number): Promise<Connection> {
    this.#life.signal.throwIfAborted();
    const socket = openSocket(address, this.#owner.settings.tls, name);
    const connection = (this.#connection = new Connection(socket, this.#listener));
    try {
      await this.#handshake(connection, attemptMs);
      await this.#restore(connection);
      this.address = formatAddress(address);
      return connection;
    } catch (error) {
      connection.destroy(error as Error);
      throw error;
    }
  }

  async #handshake(connection: Connection, attemptMs: number): Promise<void> {
    const sentAtMs = performance.now();
    const { id: sessionId, password } = this.key;
    const timeoutMs = this.#owner.settings.sessionTimeoutMs;
    const request = { lastZxidSeen: this.#seenZxid, timeoutMs, sessionId, password, readOnly: false };
    const response = await connection.handshake(request, attemptMs);
    if (response.timeoutMs <= 0) throw serverError(Code.SessionExpired);
    if (!connection.isOpen) throw await connection.closed;
    this.key = { id: response.sessionId, password: response.password };
    this.timeoutMs = response.timeoutMs;
    this.#lease?.setTimeoutMs(this.timeoutMs);
    this.#lease ??= new Lease(sentAtMs, this.timeoutMs, () => {
      this.end(new RookeryError('SESSION_EXPIRED', `the session is lost: no answer for ${this.timeoutMs} ms`));
    });
    this.#pipeline.attach(connection);
  }

  /** Credentials go first, because watches and requests are checked against them. */
  async #restore(connection: Connection): Promise<void> {
    const { credentials, watches, settings } = this.#owner;
    const { direct } = this.#pipeline;
    if (settings.sasl !== undefined) await logIn(settings.sasl, direct);
    await Promise.all(credentials.map((credential) => direct(authenticate(credential))));
    const steps = [...watches.restore(this.repliedZxid)];
    // Whoever held the session before may have seen more than this member has.
    if (this.capabilities === undefined && this.key.id === settings.session?.id) steps.push(sync('/'));
    const restored = Promise.all(steps.map(direct));
    const [capabilities] = await Promise.all([direct(discover(settings.maxRequestBytes)), restored]);
    await this.#pipeline.open(capabilities, this.key.id);
    if (!connection.isOpen) throw await connection.closed;
    this.capabilities = capabilities;
  }

  #onReply(xid: number, zxid: Zxid, code: number, body: Reader): void {
    // These speak of the session or the connection, and not of the request.
    if (code === Code.SessionExpired || code === Code.SessionClosedRequireSasl) return this.end(serverError(code));
    if (code === Code.SessionMoved || code === Code.ConnectionLoss) {
      return this.#connection?.destroy(new Error('the member no longer serves this connection'));
    }
    this.#see(zxid);
    const sentAtMs = this.#pipeline.answer(xid, zxid, code, body);
    if (sentAtMs !== undefined) this.#lease?.renew(sentAtMs);
    // The server is about to close it, and later requests should not be caught by that.
    if (code === Code.AuthFailed) this.#connection?.destroy(serverError(code));
  }

  #see(zxid: Zxid): void {
    if (zxid > this.#seenZxid) this.#seenZxid = zxid;
  }

  readonly #listener: ConnectionListener = {
    reply: (xid, zxid, code, body) => this.#onReply(xid, zxid, code, body),
    event: (zxid, body) => {
      this.#see(zxid);
      this.#owner.watches.dispatch(body);
    },
    delivery: (body) => this.#see(this.#owner.deliveries.receive(body)),
    pong: (sentAtMs) => this.#lease?.renew(sentAtMs),
    lost: () => {
      this.address = undefined;
      this.#pipeline.detach();
      this.#owner.deliveries.interrupt();
    },
  };

  #connectFailure(): RookeryError {
    const { hosts, settings } = this.#owner;
    const failed = [...this.#failures].map(([name, why]) => `${name} (${why})`);
    const silent = hosts.map(formatAddress).filter((name) => !failed.some((text) => text.startsWith(`${name} `)));
    const tried = [...failed, ...silent.map((name) => `${name} (no answer)`)].sort().join(', ');
    return new RookeryError(
      'CONNECT_FAILED',
      `could not connect within ${settings.connectTimeoutMs} ms: tried ${tried}`,
    );
  }
}
