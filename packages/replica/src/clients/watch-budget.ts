/** V8 hashes a longer string by its length alone, so that many of them would make every lookup slow. */
const MAX_HASHED_LENGTH = 16_383;
const UNHASHED_PATH_BYTES = 1 << 20;
/** A watch's own entries in the maps. */
const HOLDING_BYTES = 128;
/** The maps that a path's watchers share. */
const PATH_BYTES = 400;

/** What it costs to hold one watch or feed on `path`. A character takes two bytes at most. */
export const bytesToHold = ({ length }: string): number =>
  HOLDING_BYTES + 2 * length + (length > MAX_HASHED_LENGTH ? UNHASHED_PATH_BYTES : 0);

export interface Holder {
  /** Kept by the budget. */
  heldBytes: number;
  close(reason: string): void;
}

/** Bounds the heap that watches and feeds take on a member, at the cost of the connection that holds the most. */
export class WatchBudget {
  readonly #maxBytes: number;
  readonly #holders: ReadonlySet<Holder>;
  #bytes = 0;

  /** Closing a holder takes it out of `holders`, and releases all that it held. */
  constructor(maxBytes: number, holders: ReadonlySet<Holder>) {
    this.#maxBytes = maxBytes;
    this.#holders = holders;
  }

  countPaths(change: number): void {
    this.#bytes += change * PATH_BYTES;
  }

  /** It may close any holder, so call it last. */
  charge(holder: Holder, bytes: number): void {
    holder.heldBytes += bytes;
    this.#bytes += bytes;
    if (this.#bytes <= this.#maxBytes) return;
    let largest = holder;
    for (const other of this.#holders) if (other.heldBytes > largest.heldBytes) largest = other;
    largest.close("this member's memory for watches and feeds ran out, and it held the most");
  }

  release(holder: Holder, bytes: number): void {
    const released = Math.min(bytes, holder.heldBytes);
    holder.heldBytes -= released;
    this.#bytes -= released;
  }
}
