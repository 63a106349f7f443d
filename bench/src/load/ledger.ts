import { Code, hex, type Reader, type Writer } from '@rookery/protocol';
import { type Prepared, SERIAL } from './prepared.js';

const DIGIT_ZERO = 0x30;

export class WrongReplyError extends Error {
  override readonly name = 'WrongReplyError';
}

/** The requests of one connection that await a reply. It encodes them, and checks each reply against its request. */
export class Ledger {
  readonly #requests: (Prepared | undefined)[];
  readonly #sentAt: Float64Array;
  readonly #mask: number;
  #sent = 0;
  #answered = 0;
  #zxid = 0;

  constructor(maxInFlight: number) {
    // A workload that sends in pairs can overshoot by one.
    const slots = 2 ** Math.ceil(Math.log2(maxInFlight + 1));
    this.#requests = Array.from({ length: slots }, () => undefined);
    this.#sentAt = new Float64Array(slots);
    this.#mask = slots - 1;
  }

  get inFlight(): number {
    return this.#sent - this.#answered;
  }

  send(output: Writer, request: Prepared, serial: number, now: number): void {
    const number = ++this.#sent;
    this.#requests[number & this.#mask] = request;
    this.#sentAt[number & this.#mask] = now;
    const start = output.length;
    const { view, buffer } = output.raw(request.frame).bytes;
    view.setInt32(start + 4, request.fixedXid || number);
    if (request.serialAt < 0) return;
    for (let digit = SERIAL.length - 1, rest = serial; digit >= 0; digit--, rest = (rest / 10) | 0) {
      buffer[start + request.serialAt + digit] = DIGIT_ZERO + (rest % 10);
    }
  }

  /** Takes a reply whose xid has been read, and returns when its request was sent. */
  settle(xid: number, reply: Reader): number {
    if (this.inFlight === 0) throw new WrongReplyError(`a reply with xid ${xid} answers no request`);
    const number = ++this.#answered;
    const request = this.#requests[number & this.#mask]!;
    const zxid = reply.long();
    const code = reply.int();
    if (xid !== (request.fixedXid || number)) throw wrong(request, `xid ${xid} out of order`);
    if (code !== Code.Ok) throw wrong(request, `error ${code}`);
    if (reply.remaining !== request.replyBytes) {
      throw wrong(request, `${reply.remaining} bytes instead of ${request.replyBytes}`);
    }
    if (
      request.expectedIntAt >= 0 &&
      reply.bytes.view.getInt32(reply.at + request.expectedIntAt) !== request.expectedInt
    ) {
      throw wrong(request, 'the wrong content');
    }
    if (request.fixedXid === 0) {
      if (zxid < this.#zxid) throw wrong(request, `zxid ${hex(zxid)} after ${hex(this.#zxid)}`);
      this.#zxid = zxid;
    }
    return this.#sentAt[number & this.#mask]!;
  }
}

const wrong = (request: Prepared, what: string) =>
  new WrongReplyError(`opcode ${request.op} was answered with ${what}`);
