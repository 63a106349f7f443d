const MIN_TURN_WAIT_MS = 2000;
/** Long enough for several members to write a snapshot each, one after another. */
const TURN_WAIT_IN_SNAPSHOTS = 8;
const MAX_YIELD_MS = 500;
const FIRST_DELAY_MS = 100;
const MAX_DELAY_MS = 30_000;

/**
 * When to try again after a member's own snapshot did not fit. At first we suppose that other members on the same
 * volume were writing theirs, and wait for a turn. After that the disk is taken to be too small, and tries grow rare.
 */
export class SnapshotRetries {
  #lastDurationMs = 0;
  /** Undefined unless the last snapshot was given up. */
  #awaitsTurnUntil: number | undefined;
  #nextAt = 0;
  #delayMs = FIRST_DELAY_MS;

  get isAwaitingTurn(): boolean {
    return this.#awaitsTurnUntil !== undefined && performance.now() < this.#awaitsTurnUntil;
  }

  /** Whether waiting for a turn has been tried, and did not help. */
  get isTurnOverdue(): boolean {
    return this.#awaitsTurnUntil !== undefined && !this.isAwaitingTurn;
  }

  get isDue(): boolean {
    return this.#nextAt === 0 || performance.now() >= this.#nextAt;
  }

  /** With `yieldsTurn`, the next snapshot leaves other members the time to write theirs first. */
  kept(durationMs: number, yieldsTurn: boolean): void {
    this.#lastDurationMs = durationMs;
    this.#awaitsTurnUntil = undefined;
    this.#nextAt = yieldsTurn ? performance.now() + Math.min(durationMs * (2 + 2 * Math.random()), MAX_YIELD_MS) : 0;
    this.#delayMs = FIRST_DELAY_MS;
  }

  gaveUp(): void {
    const now = performance.now();
    this.#awaitsTurnUntil ??= now + Math.max(MIN_TURN_WAIT_MS, TURN_WAIT_IN_SNAPSHOTS * this.#lastDurationMs);
    if (this.isTurnOverdue) this.#delayMs = Math.min(2 * this.#delayMs, MAX_DELAY_MS);
    // The random delay keeps members that gave up together from trying again together.
    this.#nextAt = now + this.#delayMs * Math.random();
  }

  /** Lets the next try start at once. */
  hurry(): void {
    this.#nextAt = 0;
  }
}
