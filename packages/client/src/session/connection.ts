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
import type { Address } from '../connect-string.js';
import { type ClientHost, every, type Socket, type Timer } from './host.js';

const MAX_HANDSHAKE_BYTES = 1024;
const MAX_REPLY_BYTES = 1 << 30;
const PINGS_PER_TIMEOUT = 6;
/** A member is given up after half a timeout of silence, which leaves time to reach another before locks are in doubt. */
const MAX_SILENT_INTERVALS = 3;

export interface ConnectionListener {
  /** `sentAtMs` is when the handshake was sent. */
  greeted(response: ConnectResponse, sentAtMs: number): void;
  reply(xid: number, zxid: Zxid, code: number, body: Reader): void;
  event(zxid: Zxid, body: Reader): void;
  delivery(body: Reader): void;
  pong(sentAtMs: number): void;
  /** Called once, and last. */
  lost(reason: Error): void;
}

/** One socket to one member: the handshake, framing and pings. */
export class Connection {
  /** Frames gather here until `flush`. */
  readonly output = new Writer(1 << 10);
  readonly #host: ClientHost;
  readonly #socket: Socket;
  readonly #listener: ConnectionListener;
  readonly #frames = new FrameSplitter(MAX_HANDSHAKE_BYTES);
  #timer: Timer | undefined;
  /** Undefined once the handshake is answered. */
  #handshakeSentAtMs: number | undefined;
  #pingSentAtMs: number | undefined;
  #silentIntervals = 0;
  #isOpen = true;

  constructor(host: ClientHost, address: Address, name: string, listener: ConnectionListener) {
    this.#host = host;
    this.#listener = listener;
    this.#socket = host.open(address, name, {
      closed: (reason) => this.destroy(reason),
      received: (chunk) => {
        this.#frames.push(chunk);
        this.#receive();
      },
    });
  }

  handshake(request: ConnectRequest, timeoutMs: number): void {
    this.#handshakeSentAtMs = this.#host.now();
    this.#timer = this.#host.after(timeoutMs, () => this.destroy(new Error('no answer')));
    const frame = this.output.beginFrame();
    writeConnectRequest(this.output, request).endFrame(frame);
    this.flush();
  }

  flush(): void {
    if (this.output.length > 0) this.#socket.write(this.output.take());
  }

  destroy(reason: Error): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    this.#timer?.cancel();
    this.#socket.destroy();
    this.#listener.lost(reason);
  }

  /** `heldEvent` is a frame that an earlier call put off, read as far as its xid. */
  #receive(heldEvent?: Reader): void {
    let hasReplied = false;
    try {
      if (heldEvent !== undefined && this.#isOpen) this.#dispatch(Xid.Event, heldEvent);
      for (let frame; this.#isOpen && (frame = this.#frames.next()) !== undefined;) {
        if (this.#handshakeSentAtMs !== undefined) {
          this.#greet(readConnectResponse(frame), this.#handshakeSentAtMs);
          continue;
        }
        const xid = frame.int();
        // Code that awaits an earlier reply must run before this event's listeners.
        if (xid === Xid.Event && hasReplied) return this.#host.afterApplication(this.#receive.bind(this, frame));
        hasReplied = this.#dispatch(xid, frame) || hasReplied;
      }
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.destroy(new Error(`the answer is not ZooKeeper's protocol: ${error.message}`));
    }
  }

  /** Returns whether the frame was the reply to a request. */
  #dispatch(xid: number, frame: Reader): boolean {
    const zxid = frame.long();
    const code = frame.int();
    if (xid === Xid.Event) {
      this.#listener.event(zxid, frame);
    } else if (xid === Xid.Changes) {
      this.#listener.delivery(frame);
    } else if (xid === Xid.Ping) {
      this.#silentIntervals = 0;
      if (this.#pingSentAtMs !== undefined && code === 0) this.#listener.pong(this.#pingSentAtMs);
      this.#pingSentAtMs = undefined;
    } else {
      this.#silentIntervals = 0;
      this.#listener.reply(xid, zxid, code, frame);
      return true;
    }
    return false;
  }

  #greet(response: ConnectResponse, sentAtMs: number): void {
    this.#timer?.cancel();
    this.#timer = every(this.#host, Math.max(1, response.timeoutMs / PINGS_PER_TIMEOUT), () => this.#ping());
    this.#frames.limitTo(MAX_REPLY_BYTES);
    this.#handshakeSentAtMs = undefined;
    this.#listener.greeted(response, sentAtMs);
  }

  /** Silence is counted in firings of the timer and not by the clock, so a stall of this process counts only once. */
  #ping(): void {
    if (++this.#silentIntervals >= MAX_SILENT_INTERVALS) return this.destroy(new Error('the server fell silent'));
    if (this.#pingSentAtMs !== undefined) return;
    this.#pingSentAtMs = this.#host.now();
    this.output.int(8).int(Xid.Ping).int(Op.Ping);
    this.flush();
  }
}
