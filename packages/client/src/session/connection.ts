import type { Socket } from 'node:net';
import {
  type ConnectRequest,
  type ConnectResponse,
  FrameSplitter,
  MalformedError,
  Op,
  readConnectResponse,
  type Reader,
  writeConnectRequest,
  Writer,
  Xid,
  type Zxid,
} from '@rookery/protocol';

const MAX_HANDSHAKE_BYTES = 1024;
const MAX_REPLY_BYTES = 1 << 30;
const BEATS_PER_TIMEOUT = 6;
/** Half a timeout, which leaves time to reach another member before locks are in doubt. */
const MAX_SILENT_BEATS = 3;

export interface ConnectionListener {
  reply(xid: number, zxid: Zxid, code: number, body: Reader): void;
  event(zxid: Zxid, body: Reader): void;
  delivery(body: Reader): void;
  pong(sentAtMs: number): void;
  lost(): void;
}

/** One socket to one member: the handshake, framing and pings. */
export class Connection {
  /** Frames gather here until `flush`. */
  readonly output = new Writer(16 << 10);
  /** Resolves with the reason, once the connection is gone. */
  readonly closed: Promise<Error>;
  readonly #socket: Socket;
  readonly #listener: ConnectionListener;
  readonly #frames = new FrameSplitter(MAX_HANDSHAKE_BYTES);
  #reportClosed!: (reason: Error) => void;
  #greeted: ((response: ConnectResponse) => void) | undefined;
  #timer: NodeJS.Timeout | undefined;
  #pingSentAtMs: number | undefined;
  #silentBeats = 0;
  #isOpen = true;

  constructor(socket: Socket, listener: ConnectionListener) {
    this.#listener = listener;
    this.closed = new Promise((resolve) => (this.#reportClosed = resolve));
    this.#socket = socket
      .on('error', (error) => this.destroy(error))
      .on('close', () => this.destroy(new Error('the server closed the connection')))
      .on('data', (chunk) => {
        this.#frames.push(chunk);
        this.#receive();
      });
  }

  handshake(request: ConnectRequest, timeoutMs: number): Promise<ConnectResponse> {
    this.#timer = setTimeout(() => this.destroy(new Error('no answer')), timeoutMs);
    const frame = this.output.beginFrame();
    writeConnectRequest(this.output, request).endFrame(frame);
    this.flush();
    return new Promise((resolve, reject) => {
      this.#greeted = resolve;
      void this.closed.then(reject);
    });
  }

  get isOpen(): boolean {
    return this.#isOpen;
  }

  flush(): void {
    if (this.output.length > 0) this.#socket.write(this.output.take());
  }

  destroy(reason: Error): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    clearTimeout(this.#timer);
    this.#socket.destroy();
    this.#listener.lost();
    this.#reportClosed(reason);
  }

  #receive(held?: Reader): void {
    let hasReplied = false;
    try {
      for (let frame = held ?? this.#frames.next(); frame !== undefined && this.#isOpen; frame = this.#frames.next()) {
        if (this.#greeted !== undefined) {
          this.#greet(readConnectResponse(frame));
          continue;
        }
        const start = frame.at;
        const xid = frame.int();
        if (xid === Xid.Event && hasReplied) {
          // Code that awaits an earlier reply must run before this event's listeners. A tick that is queued from a
          // microtask runs when no microtask is left, and before any more input.
          frame.at = start;
          return queueMicrotask(() => process.nextTick(() => this.#receive(frame)));
        }
        hasReplied = this.#dispatch(xid, frame.long(), frame.int(), frame) || hasReplied;
      }
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.destroy(new Error(`the answer is not ZooKeeper's protocol: ${error.message}`));
    }
  }

  /** Whether the frame was the reply to a request. */
  #dispatch(xid: number, zxid: Zxid, code: number, body: Reader): boolean {
    if (xid === Xid.Event) {
      this.#listener.event(zxid, body);
    } else if (xid === Xid.Changes) {
      this.#listener.delivery(body);
    } else if (xid === Xid.Ping) {
      this.#silentBeats = 0;
      if (this.#pingSentAtMs !== undefined && code === 0) this.#listener.pong(this.#pingSentAtMs);
      this.#pingSentAtMs = undefined;
    } else {
      this.#silentBeats = 0;
      this.#listener.reply(xid, zxid, code, body);
      return true;
    }
    return false;
  }

  #greet(response: ConnectResponse): void {
    clearTimeout(this.#timer);
    this.#timer = setInterval(() => this.#beat(), Math.max(1, response.timeoutMs / BEATS_PER_TIMEOUT));
    this.#frames.maxFrameBytes = MAX_REPLY_BYTES;
    this.#greeted?.(response);
    this.#greeted = undefined;
  }

  /** Silence is counted in beats, so that a stall of this process is not blamed on the server. */
  #beat(): void {
    if (++this.#silentBeats >= MAX_SILENT_BEATS) return this.destroy(new Error('the server fell silent'));
    if (this.#pingSentAtMs !== undefined) return;
    this.#pingSentAtMs = performance.now();
    this.output.int(8).int(Xid.Ping).int(Op.Ping);
    this.flush();
  }
}
