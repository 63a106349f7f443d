import { invariant } from '@rookery/protocol';
import type { Tasks } from './tasks.js';

/** Runs the calls of one snapshot sink or source. Once it is released, none of them calls back. */
export interface Handle {
  run<T>(work: () => Promise<T>, done: (result: T) => void): void;
  /** Cleans up once the call in flight is over. */
  readonly release: () => void;
  /** There is nothing left to clean up. */
  forget(): void;
}

/** The open sinks and sources of a store, so that closing it can clean up after them. */
export class Handles {
  readonly #tasks: Tasks;
  readonly #cleanUps = new Set<() => Promise<void>>();

  constructor(tasks: Tasks) {
    this.#tasks = tasks;
  }

  open(path: string, cleanUp: () => Promise<void>): Handle {
    const tasks = this.#tasks;
    let isReleased = false;
    let inFlight: Promise<unknown> | undefined;
    this.#cleanUps.add(cleanUp);
    const forget = (): boolean => this.#cleanUps.delete(cleanUp);
    return {
      forget,
      run<T>(work: () => Promise<T>, done: (result: T) => void): void {
        if (isReleased) return;
        const start = (): Promise<T> => {
          invariant(inFlight === undefined, 'a sink or a source has one call in flight at a time');
          return (inFlight = work());
        };
        tasks.run(path, start, (result) => {
          inFlight = undefined;
          if (!isReleased) done(result);
        });
      },
      release: () => {
        isReleased = true;
        tasks.run(path, async () => {
          await inFlight;
          if (forget()) await cleanUp();
        });
      },
    };
  }

  /** Call it once no task runs. */
  async close(): Promise<void> {
    for (const cleanUp of this.#cleanUps) await cleanUp();
    this.#cleanUps.clear();
  }
}
