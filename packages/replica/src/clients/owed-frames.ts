import { type Bytes, Perm, type Writer } from '@rookery/protocol';
import type { Acl, Caller } from '@rookery/state';
import { Burst, type BurstLedger } from './burst.js';

/** A connection's own frames go to a new burst after this much, so that they are not copied as it grows. */
const MAX_OWN_BURST_BYTES = 128 << 10;

interface Cursor {
  readonly burst: Burst;
  /** Who the connection was when the events happened. Undefined in a burst of its own frames. */
  readonly caller: Caller | undefined;
  /** The next frame, and its order. */
  index: number;
  order: number;
}

/**
 * What a connection is owed that is not yet in its buffer: shared bursts of events, and its own frames that came after
 * the first of those. They leave merged by order, so an event is always ahead of any reply that shows its change.
 */
export class OwedFrames {
  readonly #ledger: BurstLedger;
  /** A binary heap by order. A new cursor is later than all the others, so its place is at the end. */
  readonly #cursors: Cursor[] = [];
  /** Shared bursts that may still grow, and so are not yet in `#sharedBytes`. */
  readonly #uncounted: Burst[] = [];
  #own: Burst | undefined;
  #ownBytes = 0;
  #sharedBytes = 0;
  #lastOrder = 0;
  #endOrder = Infinity;
  #movedFrames = 0;

  constructor(ledger: BurstLedger) {
    this.#ledger = ledger;
  }

  get isEmpty(): boolean {
    return this.#cursors.length === 0;
  }

  get ownBytes(): number {
    return this.#ownBytes;
  }

  get movedFrames(): number {
    return this.#movedFrames;
  }

  /** Call it only while no shared burst can grow. */
  countSharedBytes(): number {
    while (this.#uncounted.length > 0) this.#sharedBytes += this.#uncounted.pop()!.frames.length;
    return this.#sharedBytes;
  }

  /** The burst holds just its first event so far. */
  follow(burst: Burst, caller: Caller): void {
    this.#open(burst, caller);
    this.#uncounted.push(burst);
  }

  /** An event passes its order, so that it is sent once even if a shared burst has it too. */
  append(bytes: Bytes, at: number, length: number, order = this.#ledger.nextOrder()): void {
    const burst = this.#own ?? new Burst(this.#ledger);
    burst.add(bytes, at, length, order, undefined);
    if (this.#own === undefined) this.#open(burst, undefined);
    this.#own = burst.frames.length < MAX_OWN_BURST_BYTES ? burst : undefined;
    this.#ownBytes += length;
  }

  /** Nothing that comes later is owed, though the shared bursts go on growing. */
  end(): void {
    this.#endOrder = this.#ledger.nextOrder();
  }

  clear(): void {
    while (!this.isEmpty) this.#cursors.pop()!.burst.release();
    this.#own = undefined;
    this.#ownBytes = this.#sharedBytes = this.#uncounted.length = 0;
  }

  /** Goes through whole frames until it has passed `maxBytes`, and returns how many bytes it passed, sent or not. */
  moveTo(writer: Writer, maxBytes: number): number {
    const cursors = this.#cursors;
    this.countSharedBytes();
    this.#own = undefined;
    let passedBytes = 0;
    while (passedBytes < maxBytes && cursors.length > 0 && cursors[0]!.order < this.#endOrder) {
      const cursor = cursors[0]!;
      const throughOrder = Math.min(this.#orderAt(1), this.#orderAt(2), this.#endOrder);
      const bytes = this.#moveRun(cursor, writer, throughOrder, maxBytes - passedBytes);
      if (cursor.caller === undefined) this.#ownBytes -= bytes;
      else this.#sharedBytes -= bytes;
      passedBytes += bytes;
      this.#reorderFirst();
    }
    return passedBytes;
  }

  #open(burst: Burst, caller: Caller | undefined): void {
    burst.hold();
    this.#cursors.push({ burst, caller, index: 0, order: burst.orders[0]! });
  }

  /** Neighbouring frames that are all to be sent are copied as one. */
  #moveRun(cursor: Cursor, writer: Writer, throughOrder: number, maxBytes: number): number {
    const { frames, ends, orders, acls } = cursor.burst;
    let { index } = cursor;
    const start = index === 0 ? 0 : ends[index - 1]!;
    let copiedTo = start;
    let at = start;
    let allowed: Acl | undefined;
    for (; index < ends.length && orders[index]! <= throughOrder && at - start < maxBytes; index++) {
      const acl = acls[index];
      // A change that fires several of a connection's watches has the same order in each burst.
      if (orders[index] !== this.#lastOrder && (acl === allowed || cursor.caller!.may(Perm.Read, acl!))) {
        allowed = acl;
        this.#movedFrames++;
      } else {
        writer.range(frames.bytes, copiedTo, at - copiedTo);
        copiedTo = ends[index]!;
      }
      this.#lastOrder = orders[index]!;
      at = ends[index]!;
    }
    writer.range(frames.bytes, copiedTo, at - copiedTo);
    cursor.index = index;
    return at - start;
  }

  /** Moves the first cursor down to its new place, or takes it out if it is through its burst. */
  #reorderFirst(): void {
    const cursors = this.#cursors;
    let cursor = cursors[0]!;
    if (cursor.index < cursor.burst.orders.length) {
      cursor.order = cursor.burst.orders[cursor.index]!;
    } else {
      cursor.burst.release();
      cursor = cursors.pop()!;
      if (cursors.length === 0) return;
    }
    let at = 0;
    for (let child = 1; child < cursors.length; child = 2 * at + 1) {
      if (this.#orderAt(child + 1) < this.#orderAt(child)) child++;
      if (this.#orderAt(child) >= cursor.order) break;
      cursors[at] = cursors[child]!;
      at = child;
    }
    cursors[at] = cursor;
  }

  #orderAt(index: number): number {
    return index < this.#cursors.length ? this.#cursors[index]!.order : Infinity;
  }
}
