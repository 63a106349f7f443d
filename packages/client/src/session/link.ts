import type { Capabilities, Reader, Zxid } from '@rookery/protocol';
import { Chroot } from '../chroot.js';
import { type Address, parseConnectString } from '../connect-string.js';
import { stateChanges } from '../diagnostics.js';
import { hasCode, RookeryError } from '../errors.js';
import { Deliveries } from '../feed/deliveries.js';
import type { Operation } from '../operations/operation.js';
import type { Credential, Settings } from '../options.js';
import { abortError, onAbort } from '../signals.js';
import { Watches } from '../watches.js';
import type { ClientHost } from './host.js';
import { nodeHost } from './node-host.js';
import { Session, type SessionOwner } from './session.js';
import { submit } from './submit.js';

export type State = 'connecting' | 'connected' | 'disconnected' | 'expired' | 'closed';

/** The message on `rookery:state`. */
export interface StateChange {
  readonly state: State;
  readonly reason: Error | undefined;
  /** 0n while the session is being opened. */
  readonly sessionId: bigint;
  /** The member that is connected now. */
  readonly server: string | undefined;
}

type StateListener = (state: State, reason: Error | undefined) => void;

/** Runs one session after another on Node, keeps the client's state, and gives the rest of the client promises. */
export class Link implements SessionOwner {
  readonly host: ClientHost;
  readonly members: readonly Address[];
  readonly settings: Settings;
  readonly chroot: Chroot;
  readonly watches: Watches;
  readonly deliveries: Deliveries;
  readonly #credentials: Credential[];
  readonly #stateListeners = new Set<StateListener>();
  #state: State = 'connecting';
  #session: Session;
  #capabilities: Capabilities | undefined;
  readonly #open = new AbortController();
  #closing: Promise<void> | undefined;

  constructor(connectString: string, settings: Settings) {
    const { hosts, chroot } = parseConnectString(connectString);
    this.host = nodeHost(settings.tls);
    this.members = hosts;
    this.settings = settings;
    this.chroot = new Chroot(chroot);
    this.watches = new Watches(this.chroot);
    this.deliveries = new Deliveries(this);
    this.#credentials = [...settings.auth];
    this.#session = new Session(this, settings.session, 0);
  }

  get state(): State {
    return this.#state;
  }

  get session(): Session {
    return this.#session;
  }

  get credentials(): readonly Credential[] {
    return this.#credentials;
  }

  /** Aborts when the client starts to close. */
  get signal(): AbortSignal {
    return this.#open.signal;
  }

  get extensions(): Capabilities['extensions'] {
    return this.#capabilities?.extensions ?? [];
  }

  submit<T>(operation: Operation<T>, signal?: AbortSignal): Promise<T> {
    return submit(this.#session, operation, signal);
  }

  /** Whether the error only means that a connection or a new session is on its way, so that a read is worth repeating. */
  isTransient(error: unknown): boolean {
    return hasCode(error, 'CONNECTION_LOSS', 'SESSION_EXPIRED', 'CONNECT_FAILED') && !this.#session.signal.aborted;
  }

  /** Keeps a credential that the server has accepted, to present it again on each new connection. */
  addCredential(credential: Credential): void {
    this.#credentials.push(credential);
    this.deliveries.renewTickets();
  }

  /** Returns how to stop listening. */
  onState(listener: StateListener): () => void {
    this.#stateListeners.add(listener);
    return () => void this.#stateListeners.delete(listener);
  }

  /** Rejects if the present session ends first. */
  connected(): Promise<void> {
    const { signal } = this.#session;
    if (this.#state === 'connected' && !signal.aborted) return Promise.resolve();
    return new Promise((resolve, reject) => {
      const listener: StateListener = (state) => {
        if (state !== 'connected') return;
        this.#stateListeners.delete(listener);
        stopListening();
        resolve();
      };
      this.#stateListeners.add(listener);
      const stopListening = onAbort(signal, () => {
        this.#stateListeners.delete(listener);
        reject(abortError(signal));
      });
    });
  }

  /** Opens a new session if the last one has expired. */
  renew(): void {
    if (this.#state !== 'expired' || this.signal.aborted) return;
    this.#replaceSession();
    this.#enter('connecting');
  }

  close(keepSession: boolean, reason = new RookeryError('CLOSED', 'the client is closed')): Promise<void> {
    this.#open.abort(reason);
    if (keepSession) this.#session.end(reason);
    this.#closing ??= new Promise<void>((done) => this.#session.close(reason, done)).then(() => this.#enter('closed'));
    return this.#closing;
  }

  onDelivery(body: Reader): Zxid {
    return this.deliveries.receive(body);
  }

  onConnectionLost(): void {
    this.deliveries.interrupt();
  }

  onConnected(): void {
    this.#capabilities = this.#session.capabilities;
    if (!this.signal.aborted) this.#enter('connected');
  }

  onDisconnected(reason: Error): void {
    this.#enter('disconnected', reason);
  }

  onEnded(reason: RookeryError): void {
    if (this.signal.aborted) return;
    if (this.#capabilities === undefined || (reason.code !== 'SESSION_EXPIRED' && reason.code !== 'CONNECT_FAILED')) {
      this.#open.abort(reason);
      this.#enter('closed', reason);
    } else if (this.#state === 'connecting' && this.settings.reconnectAfterExpiration) {
      this.#replaceSession();
    } else {
      this.#enter('expired', reason);
      if (this.settings.reconnectAfterExpiration) this.renew();
    }
  }

  #replaceSession(): void {
    this.#session = new Session(this, undefined, this.#session.repliedZxid);
  }

  #enter(state: State, reason?: Error): void {
    if (this.#state === 'closed') return;
    this.#state = state;
    if (stateChanges.hasSubscribers) {
      const { key, address } = this.#session;
      stateChanges.publish({ state, reason, sessionId: key.id, server: address } satisfies StateChange);
    }
    for (const listener of Array.from(this.#stateListeners)) listener(state, reason);
  }
}
