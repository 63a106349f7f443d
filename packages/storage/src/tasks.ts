import { ioFailure } from './errors.js';

export type Logger = Record<'info' | 'warn' | 'error', (fields: object, message: string) => void>;

/** Each read takes a thread of the pool that the log's syncs run in. */
export const MAX_READS = 2;

/** All I/O of an open store. The first failure is fatal, and after it, or after `stop`, nothing starts or calls back. */
export class Tasks {
  readonly #onFatal: (error: Error) => void;
  #running = 0;
  #stopped = false;
  #failed = false;
  #onIdle: (() => void) | undefined;
  #lastChore: Promise<unknown> = Promise.resolve();
  #reads = 0;
  readonly #waitingReads: (() => void)[] = [];

  constructor(onFatal: (error: Error) => void) {
    this.#onFatal = onFatal;
  }

  get failed(): boolean {
    return this.#failed;
  }

  get stopped(): boolean {
    return this.#stopped;
  }

  /** `path` is what a failure is blamed on. */
  run<T>(path: string, work: () => Promise<T>, done?: (result: T) => void): void {
    if (!this.#stopped) this.#track(path, work(), done);
  }

  /** Housekeeping runs in order and one call at a time, which leaves the thread pool to log writes. */
  chore<T>(path: string, work: () => Promise<T>): Promise<T> {
    const chore = this.#lastChore.then(work);
    this.#lastChore = chore;
    this.#track(path, chore, undefined);
    return chore;
  }

  /** Runs `work` once fewer than `MAX_READS` others are running. It must make one file call at a time. */
  async read<T>(work: () => Promise<T>): Promise<T> {
    if (this.#reads < MAX_READS) this.#reads++;
    else await new Promise<void>((resolve) => this.#waitingReads.push(resolve));
    try {
      return await work();
    } finally {
      const next = this.#waitingReads.shift();
      if (next === undefined) this.#reads--;
      else next();
    }
  }

  /** Resolves once all that had started has ended. */
  async stop(): Promise<void> {
    this.#stopped = true;
    if (this.#running > 0) await new Promise<void>((resolve) => (this.#onIdle = resolve));
  }

  #track<T>(path: string, work: Promise<T>, done: ((result: T) => void) | undefined): void {
    this.#running++;
    work.then(
      (result) => {
        this.#ended();
        if (!this.#stopped) done?.(result);
      },
      (error: unknown) => {
        this.#ended();
        if (this.#failed) return;
        this.#failed = this.#stopped = true;
        this.#onFatal(ioFailure(path, error));
      },
    );
  }

  #ended(): void {
    if (--this.#running === 0) this.#onIdle?.();
  }
}
