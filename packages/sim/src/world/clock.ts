interface Timer {
  readonly at: number;
  readonly order: number;
  readonly action: () => void;
}

const WALL_START_MS = Date.UTC(2030, 0, 1);

const precedes = (one: Timer, other: Timer): boolean =>
  one.at < other.at || (one.at === other.at && one.order < other.order);

/** True time, in milliseconds, and all that is yet to happen. Actions due at one time run in the order they were set. */
export class Clock {
  readonly #heap: Timer[] = [];
  #order = 0;
  #dueAt = 0;
  now = 0;

  /** When the action that is running was due. It runs later than that if a member has stalled in between. */
  get dueAt(): number {
    return this.#dueAt;
  }

  /** What a wall clock that is `offsetMs` ahead shows now. */
  wallTime(offsetMs: number): number {
    return Math.floor(WALL_START_MS + this.now + offsetMs);
  }

  at(at: number, action: () => void): void {
    const heap = this.#heap;
    const timer = { at, order: this.#order++, action };
    let hole = heap.length;
    for (let parent; hole > 0 && precedes(timer, heap[(parent = (hole - 1) >> 1)]!); hole = parent) {
      heap[hole] = heap[parent]!;
    }
    heap[hole] = timer;
  }

  after(delayMs: number, action: () => void): void {
    this.at(this.now + delayMs, action);
  }

  /** Lets time pass inside an action. What falls due meanwhile runs late. */
  skip(durationMs: number): void {
    this.now += durationMs;
  }

  /** Runs the next action. If none is due by `limit`, moves the time there and returns false. */
  tick(limit: number): boolean {
    const first = this.#heap[0];
    if (first === undefined || first.at > limit) {
      this.now = Math.max(this.now, limit);
      return false;
    }
    this.#removeFirst();
    this.now = Math.max(this.now, first.at);
    this.#dueAt = first.at;
    first.action();
    return true;
  }

  #removeFirst(): void {
    const heap = this.#heap;
    const last = heap.pop()!;
    if (heap.length === 0) return;
    let hole = 0;
    for (let child = 1; child < heap.length; hole = child, child = 2 * hole + 1) {
      if (child + 1 < heap.length && precedes(heap[child + 1]!, heap[child]!)) child++;
      if (!precedes(heap[child]!, last)) break;
      heap[hole] = heap[child]!;
    }
    heap[hole] = last;
  }
}
