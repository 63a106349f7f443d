import { type Bytes, Writer } from '@rookery/protocol';
import type { Acl } from '@rookery/state';

/** Past this, the connections that are owed the most are dropped. */
const MAX_HELD_BYTES = 128 << 20;
/** What a burst, each of its frames and each of its readers take on the heap. */
const BURST_BYTES = 1024;
const FRAME_BYTES = 24;
const READER_BYTES = 64;

/** Numbers the frames of all a member's bursts, and counts the memory that they take. */
export class BurstLedger {
  #order = 0;
  #bytes = 0;

  get isExceeded(): boolean {
    return this.#bytes > MAX_HELD_BYTES;
  }

  nextOrder(): number {
    return ++this.#order;
  }

  add(bytes: number): void {
    this.#bytes += bytes;
  }
}

/** A run of frames that is stored once, however many connections it is owed to. */
export class Burst {
  readonly frames = new Writer();
  /** For each frame: where it ends, its place among all the member's frames, and who may see it, if not everyone. */
  readonly ends: number[] = [];
  readonly orders: number[] = [];
  readonly acls: (Acl | undefined)[] = [];
  readonly #ledger: BurstLedger;
  #readers = 0;

  constructor(ledger: BurstLedger) {
    this.#ledger = ledger;
  }

  add(bytes: Bytes, at: number, length: number, order: number, acl: Acl | undefined): void {
    this.ends.push(this.frames.range(bytes, at, length).length);
    this.orders.push(order);
    this.acls.push(acl);
    if (this.#readers > 0) this.#ledger.add(length + FRAME_BYTES);
  }

  hold(): void {
    this.#ledger.add(READER_BYTES + (this.#readers++ === 0 ? this.#heldBytes : 0));
  }

  release(): void {
    this.#ledger.add(-READER_BYTES - (--this.#readers === 0 ? this.#heldBytes : 0));
  }

  get #heldBytes(): number {
    return BURST_BYTES + this.frames.length + FRAME_BYTES * this.ends.length;
  }
}
