/** Long enough for a few heartbeats, and short enough to follow a disk or a link that changes. */
const WINDOW_MS = 150;

/**
 * The shortest of some recent durations. A busy processor only ever adds to a duration, so the shortest shows what the
 * disk or the link itself takes. With no new samples it stays as it was.
 */
export class RecentMinimum {
  #earlierMs = Infinity;
  #latestMs = Infinity;
  #windowEndsAt = -Infinity;

  /** 0 before the first sample. */
  get ms(): number {
    const least = Math.min(this.#earlierMs, this.#latestMs);
    return least === Infinity ? 0 : least;
  }

  add(durationMs: number, now: number): void {
    if (now >= this.#windowEndsAt) {
      this.#earlierMs = now < this.#windowEndsAt + WINDOW_MS ? this.#latestMs : Infinity;
      this.#latestMs = Infinity;
      this.#windowEndsAt = now + WINDOW_MS;
    }
    this.#latestMs = Math.min(this.#latestMs, durationMs);
  }
}
