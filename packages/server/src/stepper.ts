/** Runs a step once per turn of the event loop when woken, always after waiting input, and again when it falls due. */
export class Stepper {
  readonly #step: () => number;
  #immediate: NodeJS.Immediate | undefined;
  #timer: NodeJS.Timeout | undefined;
  #timerAt = Infinity;
  #isStopped = false;

  /** `step` returns when it is next due, on `performance.now()`'s clock. */
  constructor(step: () => number) {
    this.#step = step;
  }

  readonly wake = (): void => {
    if (!this.#isStopped) this.#immediate ??= setImmediate(this.#run);
  };

  stop(): void {
    this.#isStopped = true;
    clearImmediate(this.#immediate);
    clearTimeout(this.#timer);
  }

  readonly #run = (): void => {
    this.#immediate = undefined;
    const dueAt = this.#step();
    // A timer that fires too soon costs one idle step, which is less than moving it every time.
    if (dueAt >= this.#timerAt || this.#isStopped) return;
    clearTimeout(this.#timer);
    this.#timerAt = dueAt;
    this.#timer = setTimeout(this.#fire, Math.max(Math.ceil(dueAt - performance.now()), 1));
  };

  readonly #fire = (): void => {
    this.#timerAt = Infinity;
    this.wake();
  };
}
