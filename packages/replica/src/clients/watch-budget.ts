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
  /** This must lead to `releaseAll`. */
  close(reason: string): void;
}

/** Bounds the heap that watches and feeds take on a member, at the cost of the connection that holds the most. */
export class WatchBudget {
  readonly #maxBytes: number;
  readonly #held = new Map<Holder, number>();
  #bytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  countPaths(change: number): void {
    this.#bytes += change * PATH_BYTES;
  }

  /** It may close any holder, so call it last. */
  charge(holder: Holder, bytes: number): void {
    this.#held.set(holder, (this.#held.get(holder) ?? 0) + bytes);
    this.#bytes += bytes;
    if (this.#bytes <= this.#maxBytes) return;
    let largest = holder;
    for (const [other, held] of this.#held) if (held > this.#held.get(largest)!) largest = other;
    largest.close("this member's memory for watches and feeds ran out, and it held the most");
  }

  /** Does nothing after `releaseAll`: a closed connection's watches are let go over several steps. */
  release(holder: Holder, bytes: number): void {
    const held = this.#held.get(holder);
    if (held === undefined) return;
    this.#held.set(holder, held - bytes);
    this.#bytes -= bytes;
  }

  releaseAll(holder: Holder): void {
    this.#bytes -= this.#held.get(holder) ?? 0;
    this.#held.delete(holder);
  }
}
