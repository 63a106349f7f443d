import { type Bytes, Op, Queue, type Reader } from '@rookery/protocol';
import { LARGE_REPLY_BYTES, SMALL_VALUE_BYTES } from './reply-size.js';
import type { UnsentBudget } from './unsent-budget.js';

/** Past either of these, the connection is not read until some of its requests are answered. */
const MAX_REQUESTS_IN_FLIGHT = 2048;
export const MAX_BYTES_IN_FLIGHT = 16 << 20;
/** Once a member's waiting reads weigh this much, no connection takes a further request behind a waiting read. */
const MAX_RESERVED_BYTES = 64 << 20;

/** A request that waits for its turn to be answered. One that went to the leader has no `bytes`. */
export interface Waiting {
  readonly xid: number;
  readonly opcode: number;
  readonly isLight: boolean;
  /** Its size, plus the largest that its reply can be as far as can be told. */
  readonly weight: number;
  readonly bytes: Bytes | undefined;
  readonly at: number;
  readonly end: number;
}

/** The weight of the waiting reads of all a member's connections. */
export class ReadReservations {
  readonly #unsent: Pick<UnsentBudget, 'isShort'>;
  #bytes = 0;

  constructor(unsent: Pick<UnsentBudget, 'isShort'>) {
    this.#unsent = unsent;
  }

  /** Whether a request may be taken behind a read of this weight, which can then no longer be put off. */
  hasRoomBehind(weight: number): boolean {
    if (weight <= LARGE_REPLY_BYTES) return this.#bytes < MAX_RESERVED_BYTES;
    // Half is kept for small reads, so that a few pipelines of large ones do not slow all the others.
    return this.#bytes < MAX_RESERVED_BYTES / 2 && !this.#unsent.isShort;
  }

  add(bytes: number): void {
    this.#bytes += bytes;
  }
}

/**
 * One connection's unanswered requests. A read with a write behind it must run before that write is applied, whatever
 * it costs, so this admits only as much behind reads as a member can answer at once.
 */
export class Backlog {
  readonly #waiting = new Queue<Waiting>();
  readonly #reservations: ReadReservations;
  /** The sizes of the large waiting writes that no larger one follows. So the first is the largest that waits. */
  readonly #largeWrites = new Queue<number>();
  #bytes = 0;
  #writes = 0;

  constructor(reservations: ReadReservations) {
    this.#reservations = reservations;
  }

  get length(): number {
    return this.#waiting.length;
  }

  get first(): Waiting | undefined {
    return this.#waiting.at(0);
  }

  /** With no write waiting, the reads that are left need not run at any particular txn, and can be put off. */
  get hasWrite(): boolean {
    return this.#writes > 0;
  }

  /** Ask only while something waits. */
  get hasRoom(): boolean {
    const { length } = this.#waiting;
    const { bytes, opcode, isLight, weight } = this.#waiting.at(length - 1)!;
    const mayBeFollowed =
      bytes === undefined ? opcode !== Op.CloseSession : isLight && this.#reservations.hasRoomBehind(weight);
    return mayBeFollowed && length < MAX_REQUESTS_IN_FLIGHT && this.#bytes < MAX_BYTES_IN_FLIGHT;
  }

  addWrite(xid: number, opcode: number, { at, end }: Reader): void {
    const weight = end - at;
    this.#waiting.push({ xid, opcode, isLight: true, weight, bytes: undefined, at, end });
    this.#bytes += weight;
    this.#writes++;
    if (weight <= SMALL_VALUE_BYTES) return;
    const large = this.#largeWrites;
    while (large.length > 0 && large.at(large.length - 1)! < weight) large.pop();
    large.push(weight);
  }

  /** `valueBytes` is the size of the value that it would return now. */
  addRead(xid: number, opcode: number, isLight: boolean, { bytes, at, end }: Reader, valueBytes: number): void {
    // The read may return a value that a write ahead of it is about to store.
    const writtenBytes = opcode === Op.GetData ? (this.#largeWrites.at(0) ?? 0) : 0;
    const weight = end - at + Math.max(valueBytes, writtenBytes);
    this.#waiting.push({ xid, opcode, isLight, weight, bytes, at, end });
    this.#bytes += weight;
    this.#reservations.add(weight);
  }

  take(): Waiting {
    const request = this.#waiting.shift()!;
    this.#bytes -= request.weight;
    if (request.bytes !== undefined) {
      this.#reservations.add(-request.weight);
    } else {
      this.#writes--;
      if (request.weight === this.#largeWrites.at(0)) this.#largeWrites.shift();
    }
    return request;
  }

  clear(): void {
    while (this.length > 0) this.take();
  }
}
