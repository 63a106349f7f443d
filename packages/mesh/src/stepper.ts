import type { Clock } from './clock.js';

/** Runs a step when woken, once for all the input that is waiting, and again when the step falls due. */
export class Stepper {
  readonly #clock: Clock;
  readonly #step: () => number;
  #isWoken = false;
  #cancelTimer: (() => void) | undefined;
  #timerAt = Infinity;
  #isStopped = false;

  /** `step` returns when it is next due. */
  constructor(clock: Clock, step: () => number) {
    this.#clock = clock;
    this.#step = step;
  }

  readonly wake = (): void => {
    if (this.#isWoken || this.#isStopped) return;
    this.#isWoken = true;
    this.#clock.soon(this.#run);
  };

  stop(): void {
    this.#isStopped = true;
    this.#cancelTimer?.();
  }

  readonly #run = (): void => {
    if (this.#isStopped) return;
    this.#isWoken = false;
    const dueAt = this.#step();
    // A timer that fires too soon costs one idle step, which is less than moving it every time.
    if (dueAt >= this.#timerAt || this.#isStopped) return;
    this.#cancelTimer?.();
    this.#timerAt = dueAt;
    this.#cancelTimer = this.#clock.after(Math.max(Math.ceil(dueAt - this.#clock.now()), 1), this.#fire);
  };

  readonly #fire = (): void => {
    this.#timerAt = Infinity;
    this.wake();
  };
}
