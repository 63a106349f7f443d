import { connect, type Socket } from 'node:net';
import { type ConnectionOptions, connect as connectTls } from 'node:tls';
import { HOST } from '@rookery/local';
import {
  Code,
  type ConnectRequest,
  type ConnectResponse,
  FrameSplitter,
  invariant,
  Queue,
  readConnectResponse,
  type Reader,
  Writer,
  Xid,
  type Zxid,
} from '@rookery/protocol';
import {
  readEvent,
  readReply,
  readReplyHeader,
  type Reply,
  type WatchEvent,
  writeConnectFrame,
  writeRequestFrame,
} from './messages.js';
import { closeSession, type Request } from './requests.js';

const MAX_REPLY_BYTES = 256 << 20;

export interface WireOptions extends Partial<ConnectRequest> {
  readonly host?: string;
  readonly tls?: ConnectionOptions;
  /** Keeps replies in `received` too. Leave it off under load. */
  readonly record?: boolean;
  /** Drops the connection once it has been idle for this long. */
  readonly silenceMs?: number;
}

export class ConnectionClosedError extends Error {
  override readonly name = 'ConnectionClosedError';
}

interface Pending {
  readonly xid: number;
  readonly request: Request;
  resolve(reply: Reply): void;
  reject(error: Error): void;
}

/** One connection, with no pings or retries of its own. A reply out of order fails every waiting request. */
export class WireClient {
  /** The answer to the handshake. A `timeoutMs` of 0 means that the session has expired. */
  session!: ConnectResponse;
  /** The highest zxid of any reply. */
  lastZxid: Zxid = 0;
  readonly events: WatchEvent[] = [];
  /** With `record`: replies and events, in order of arrival. */
  readonly received: (Reply | WatchEvent)[] = [];
  /** Resolves once the socket has closed, for any reason. */
  readonly closed: Promise<void>;
  readonly socket: Socket;
  readonly #record: boolean;
  readonly #output = new Writer();
  readonly #ordered = new Queue<Pending>();
  /** Replies to pings and auth may overtake others. */
  readonly #overtaking = new Map<number, Queue<Pending>>([
    [Xid.Ping, new Queue()],
    [Xid.Auth, new Queue()],
  ]);
  #onSession: (() => void) | undefined;
  #failure: Error | undefined;
  #lastXid = 0;

  /** Rejects if the server closes the connection without answering. */
  static connect(port: number, options: WireOptions = {}): Promise<WireClient> {
    const client = new WireClient(port, options);
    return new Promise((resolve, reject) => {
      client.#onSession = () => resolve(client);
      void client.closed.then(() => reject(client.#failure));
    });
  }

  private constructor(port: number, { host = HOST, record = false, silenceMs = 0, tls, ...handshake }: WireOptions) {
    this.#record = record;
    const frames = new FrameSplitter(MAX_REPLY_BYTES);
    let cause: Error | undefined;
    this.socket = (tls ? connectTls({ host, port, ...tls }) : connect({ host, port })).setNoDelay(true);
    this.socket.setTimeout(silenceMs, () => this.drop());
    this.socket.on('error', (error) => (cause = error));
    this.socket.on('data', (chunk) => {
      frames.push(chunk);
      try {
        for (let frame = frames.next(); frame; frame = frames.next()) this.#receive(frame);
      } catch (error) {
        this.#fail(error as Error);
      }
    });
    this.closed = new Promise((resolve) => {
      this.socket.on('close', () => {
        this.#fail(new ConnectionClosedError(`the connection to ${host}:${port} closed`, { cause }));
        resolve();
      });
    });
    this.socket.write(writeConnectFrame(this.#output, handshake).take());
  }

  /** Resolves with the reply, whatever its code. Requests of one turn of the event loop go out in one write. */
  send<T>(request: Request<T>, xid = request.xid ?? ++this.#lastXid): Promise<Reply<T>> {
    if (this.#failure) return Promise.reject(this.#failure);
    if (this.#output.length === 0) process.nextTick(() => this.socket.write(this.#output.take()));
    writeRequestFrame(this.#output, xid, request);
    return new Promise((resolve, reject) => this.#queueOf(xid).push({ xid, request, resolve, reject } as Pending));
  }

  /** Resolves with the reply's body, and rejects unless its code is Ok. */
  async call<T>(request: Request<T>): Promise<T> {
    const { code, value } = await this.send(request);
    if (code !== Code.Ok) throw Object.assign(new Error(`opcode ${request.op} was answered with ${code}`), { code });
    return value as T;
  }

  /** Drops this connection and presents its session on a new one. */
  resume(port: number, options: WireOptions = {}): Promise<WireClient> {
    this.drop();
    return WireClient.connect(port, { ...this.session, lastZxidSeen: this.lastZxid, record: this.#record, ...options });
  }

  /** Ends the session. */
  async close(): Promise<void> {
    await this.call(closeSession()).finally(() => this.drop());
  }

  /** Ends the connection and leaves the session alive. */
  drop(): void {
    this.socket.destroy();
  }

  #queueOf(xid: number): Queue<Pending> {
    return this.#overtaking.get(xid) ?? this.#ordered;
  }

  #receive(frame: Reader): void {
    if (this.session === undefined) {
      this.session = readConnectResponse(frame);
      return this.#onSession?.();
    }
    const header = readReplyHeader(frame);
    if (header.xid === Xid.Event) {
      const event = readEvent(frame, header);
      this.events.push(event);
      if (this.#record) this.received.push(event);
      return;
    }
    const queue = this.#queueOf(header.xid);
    const pending = queue.at(0);
    invariant(
      pending?.xid === header.xid,
      `the reply with xid ${header.xid} answers the oldest request, ${pending?.xid}`,
    );
    const reply = readReply(frame, header, pending.request);
    queue.shift();
    this.lastZxid = Math.max(this.lastZxid, header.zxid);
    if (this.#record) this.received.push(reply);
    pending.resolve(reply);
  }

  #fail(error: Error): void {
    this.#failure ??= error;
    this.socket.destroy();
    for (const queue of [this.#ordered, ...this.#overtaking.values()]) {
      for (let pending = queue.shift(); pending; pending = queue.shift()) pending.reject(this.#failure);
    }
  }
}
