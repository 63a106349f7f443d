/** From here on large replies wait, and clients that have stopped reading are dropped until half of it is free. */
const FULL_BYTES = 64 << 20;
/** Past this, the clients that hold the most are dropped even if they read. Only what cannot wait takes it so far. */
const MAX_BYTES = 256 << 20;
/** A client that has taken nothing for this long has stopped reading. */
const STALLED_MS = 1000;
const SWEEP_MS = 20;
/** A longer gap between sweeps is the member's own pause, in which it could not have seen a client read. */
const MAX_GAP_MS = 250;
/** Less than this is not tracked, since with TLS every write is held for a moment. */
const UNTRACKED_BYTES = 2 << 10;

/** A connection's output. */
export interface Sender {
  readonly heldBytes: number;
  /** All that the network has ever taken. */
  readonly takenBytes: number;
  /** Closes the connection, and lets go of what it holds. */
  drop(reason: string): void;
}

interface Holding {
  bytes: number;
  takenBytes: number;
  stalledMs: number;
}

/** Bounds what a member holds, for all its clients together, that they have yet to read. */
export class UnsentBudget {
  readonly #holdings = new Map<Sender, Holding>();
  readonly #maxBytes: number;
  #bytes = 0;
  #sweptAt = 0;
  #shortForMs = 0;

  constructor(maxFrameBytes: number) {
    this.#maxBytes = MAX_BYTES + 4 * maxFrameBytes;
  }

  get isFull(): boolean {
    return this.#bytes >= FULL_BYTES;
  }

  /** Whether it is full or has just been. The room that was made would otherwise go to the first few pipelines. */
  get isShort(): boolean {
    return this.#shortForMs > 0 || this.isFull;
  }

  get isExceeded(): boolean {
    return this.#bytes > this.#maxBytes;
  }

  /** A closed connection stays in the count for as long as its socket holds anything. */
  recount(sender: Sender): void {
    const bytes = sender.heldBytes;
    if (bytes <= UNTRACKED_BYTES) return this.#forget(sender);
    let holding = this.#holdings.get(sender);
    if (holding === undefined) {
      this.#holdings.set(sender, (holding = { bytes: 0, takenBytes: sender.takenBytes, stalledMs: 0 }));
    }
    this.#bytes += bytes - holding.bytes;
    holding.bytes = bytes;
  }

  /** It may close any connection. */
  sweep(now: number): void {
    if (now < this.#sweptAt + SWEEP_MS) return;
    const passedMs = Math.min(now - this.#sweptAt, MAX_GAP_MS);
    this.#sweptAt = now;
    for (const [sender, holding] of this.#holdings) {
      const { takenBytes } = sender;
      holding.stalledMs = takenBytes > holding.takenBytes ? 0 : holding.stalledMs + passedMs;
      holding.takenBytes = takenBytes;
      this.recount(sender);
    }
    this.#shortForMs = this.isFull ? STALLED_MS : Math.max(this.#shortForMs - passedMs, 0);
    if (this.isFull) this.#makeRoom();
  }

  #makeRoom(): void {
    const largestFirst = [...this.#holdings].toSorted(([, one], [, other]) => other.bytes - one.bytes);
    for (const [sender, { stalledMs }] of largestFirst) {
      if (stalledMs < STALLED_MS || this.#bytes <= FULL_BYTES / 2) continue;
      this.#drop(sender, "this member's memory for replies and events ran short, and it had stopped reading");
    }
    for (const [sender] of largestFirst) {
      if (this.isExceeded) this.#drop(sender, "this member's memory for replies and events ran out");
    }
  }

  #drop(sender: Sender, reason: string): void {
    sender.drop(reason);
    this.#forget(sender);
  }

  #forget(sender: Sender): void {
    if (this.#holdings.size === 0) return;
    this.#bytes -= this.#holdings.get(sender)?.bytes ?? 0;
    this.#holdings.delete(sender);
  }
}
