import { connect, type Socket } from 'node:net';
import { connect as connectTls, type ConnectionOptions } from 'node:tls';
import { writeConnectFrame } from '@rookery/harness';
import { FrameSplitter, type Reader, readConnectResponse, Writer, Xid } from '@rookery/protocol';
import { Ledger } from './ledger.js';
import { CLOSE_SESSION, type Prepared } from './prepared.js';

export const SESSION_TIMEOUT_MS = 40_000;
const MAX_REPLY_BYTES = 64 << 20;
/** Every socket reads into this, and is done with it before the next one reads. */
const INPUT = Buffer.allocUnsafe(4 << 20);

export interface Endpoint {
  readonly host: string;
  readonly port: number;
  readonly tls?: ConnectionOptions;
}

export interface Driver {
  answered(latencyMs: number): void;
  /** Called after each read from the socket. What it sends goes out in one write. */
  refill(session: Session, now: number): void;
}

/** One connection that sends prepared requests and checks their replies, with no allocation for either. */
export class Session {
  #driver: Driver | undefined;
  #onEvent: ((event: Reader) => void) | undefined;
  #onFailure: ((error: Error) => void) | undefined;
  readonly #socket: Socket;
  readonly #ledger: Ledger;
  readonly #frames = new FrameSplitter(MAX_REPLY_BYTES);
  #output = new Writer();
  #hasSession = false;
  #failure: Error | undefined;
  #waiter: { resolve(): void; reject(error: Error): void } | undefined;

  static async open(endpoint: Endpoint, maxInFlight = 1): Promise<Session> {
    const session = new Session(endpoint, maxInFlight);
    await session.#wait();
    return session;
  }

  private constructor({ host, port, tls }: Endpoint, maxInFlight: number) {
    this.#ledger = new Ledger(maxInFlight);
    const options = { host, port, onread: { buffer: INPUT, callback: (length: number) => this.#read(length) } };
    this.#socket = (tls ? connectTls({ ...options, ...tls }) : connect(options)).setNoDelay();
    this.#socket.on('error', (error) => this.drop(error));
    this.#socket.on('close', () => this.drop(new Error(`${host}:${port} closed a connection`)));
    writeConnectFrame(this.#output, { timeoutMs: SESSION_TIMEOUT_MS });
    this.flush();
  }

  get inFlight(): number {
    return this.#ledger.inFlight;
  }

  driveBy(driver: Driver): void {
    this.#driver = driver;
  }

  /** Replaces the listener. With none, an event fails the session. */
  onEvent(listener: ((event: Reader) => void) | undefined): void {
    this.#onEvent = listener;
  }

  /** Replaces the listener. */
  onFailure(listener: ((error: Error) => void) | undefined): void {
    this.#onFailure = listener;
  }

  send(request: Prepared, serial: number, now: number): void {
    this.#ledger.send(this.#output, request, serial, now);
  }

  flush(): void {
    const { length } = this.#output;
    if (length === 0) return;
    this.#socket.write(this.#output.written());
    // If the kernel did not take everything, the socket still refers to this buffer, so it cannot be reused.
    if (this.#socket.writableLength > 0) this.#output = new Writer(length);
    else this.#output.truncate(0);
  }

  call(request: Prepared): Promise<void> {
    this.send(request, 0, performance.now());
    this.flush();
    return this.#wait();
  }

  /** Resolves once nothing is in flight. Only one caller may wait at a time. */
  drained(): Promise<void> {
    return this.inFlight === 0 && !this.#failure ? Promise.resolve() : this.#wait();
  }

  /** Rejects if the connection has failed at any time. */
  async close(): Promise<void> {
    this.#driver = undefined;
    await this.drained();
    await this.call(CLOSE_SESSION).finally(() => this.drop());
  }

  drop(reason = new Error('the connection was dropped')): void {
    this.#failure ??= reason;
    this.#socket.destroy();
    this.#waiter?.reject(this.#failure);
    this.#onFailure?.(this.#failure);
  }

  #wait(): Promise<void> {
    if (this.#failure) return Promise.reject(this.#failure);
    return new Promise((resolve, reject) => (this.#waiter = { resolve, reject }));
  }

  #read(length: number): boolean {
    const now = performance.now();
    this.#frames.push(INPUT.subarray(0, length));
    try {
      for (let frame = this.#frames.next(); frame; frame = this.#frames.next()) this.#receive(frame, now);
    } catch (error) {
      this.drop(error as Error);
      return false;
    }
    this.#driver?.refill(this, now);
    this.flush();
    if (this.#waiter && this.#hasSession && this.inFlight === 0) {
      this.#waiter.resolve();
      this.#waiter = undefined;
    }
    return true;
  }

  #receive(frame: Reader, now: number): void {
    if (!this.#hasSession) {
      if (readConnectResponse(frame).timeoutMs <= 0) throw new Error('the server refused a session');
      this.#hasSession = true;
      return;
    }
    const xid = frame.int();
    if (xid === Xid.Event) {
      if (!this.#onEvent) throw new Error('an event came to a session with no watch');
      return this.#onEvent(frame);
    }
    const sentAt = this.#ledger.settle(xid, frame);
    this.#driver?.answered(now - sentAt);
  }
}

/** Opens sessions on the endpoints in turn, `atOnce` at a time. */
export async function openSessions(
  endpoints: readonly Endpoint[],
  count: number,
  { maxInFlight = 1, atOnce = 50 } = {},
): Promise<Session[]> {
  const sessions: Session[] = [];
  let next = 0;
  const openRest = async () => {
    for (let i = next++; i < count; i = next++) {
      sessions[i] = await Session.open(endpoints[i % endpoints.length]!, maxInFlight);
    }
  };
  await Promise.all(Array.from({ length: atOnce }, openRest));
  return sessions;
}

export async function closeSessions(sessions: readonly Session[]): Promise<void> {
  await Promise.all(sessions.map((session) => session.close()));
}
