import { hasCode, retraced } from '../errors.js';
import type { Abortable } from '../options.js';
import type { Link } from '../session/link.js';
import { abortError, following, onAbort, Wakeup } from '../signals.js';
import { type Cursor, formatCursor, parseCursor } from './cursor.js';
import type { Change, Delivery } from './deliveries.js';

export interface ChangesOptions extends Abortable {
  /** Where an earlier feed stopped. Without it, the feed starts now. */
  readonly after?: Cursor | undefined;
}

const DONE = { done: true, value: undefined } as const;

/** Each change to a subtree, once and in order. It fetches one delivery ahead of its reader, and no further. */
export class Feed implements AsyncIterableIterator<Change> {
  /** Resolves with the cursor that the feed starts from. Any write made after that is in the feed. */
  readonly started: Promise<Cursor>;
  readonly #stop: AbortController;
  readonly #drained = new Wakeup();
  /** Calls of `next` that wait for a delivery, oldest first. */
  readonly #readers: (() => void)[] = [];
  #changes: readonly Change[] = [];
  #taken = 0;
  #cursor: Cursor | undefined;
  /** The cursor after all that has been handed out. */
  #reached: Cursor | undefined;
  /** Whether the reader has been given a change, and has not come back for the next. */
  #isReaderBusy = false;
  #failure: unknown;
  #isOver = false;
  #hasReturned = false;

  constructor(link: Link, path: string, { after, signal }: ChangesOptions) {
    const serverPath = link.chroot.toServer(path);
    const start = after === undefined ? undefined : parseCursor(after);
    this.#cursor = this.#reached = after;
    this.#stop = following(signal, link.signal);
    const deliveries = link.deliveries.follow(serverPath, start, this.#stop.signal);
    this.started = deliveries.next().then(({ value }) => this.#pass(formatCursor(value!.reached)));
    this.started.then(() => this.#pump(deliveries)).catch((error: unknown) => this.#end(error));
    onAbort(this.#stop.signal, () => {
      this.#changes = [];
      this.#end(abortError(this.#stop.signal));
    });
  }

  /**
   * Where to resume without missing anything. It passes a change only when the reader asks for the next one. Unlike a
   * change's cursor it also moves while the subtree is quiet, which keeps it within the history that is retained.
   */
  get cursor(): Cursor | undefined {
    return this.#cursor;
  }

  async next(): Promise<IteratorResult<Change, undefined>> {
    // After `return`, nothing says that the last change was dealt with.
    if (!this.#hasReturned) this.#cursor = this.#reached;
    this.#isReaderBusy = false;
    for (;;) {
      const value = this.#changes[this.#taken];
      if (value !== undefined) {
        this.#taken++;
        this.#isReaderBusy = true;
        this.#reached = value.cursor;
        return { done: false, value };
      }
      if (this.#isOver) {
        const failure = this.#failure;
        await this.return();
        if (failure === undefined) return DONE;
        throw retraced(failure);
      }
      this.#drained.raise();
      await new Promise<void>((resolve) => this.#readers.push(resolve));
    }
  }

  return(): Promise<IteratorResult<Change, undefined>> {
    this.#hasReturned = true;
    this.#stop.abort();
    this.#failure = undefined;
    return Promise.resolve(DONE);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.return();
  }

  /** Moves over a stretch of history that has no change for the reader. */
  #pass(cursor: Cursor): Cursor {
    if (!this.#isReaderBusy) this.#cursor = cursor;
    return (this.#reached = cursor);
  }

  async #pump(deliveries: AsyncIterable<Delivery>): Promise<void> {
    for await (const { changes, reached } of deliveries) {
      while (this.#taken < this.#changes.length) await this.#drained.wait(this.#stop.signal);
      if (this.#isOver) return;
      this.#changes = changes;
      this.#taken = 0;
      if (changes.length === 0) this.#pass(formatCursor(reached));
      else this.#wakeReaders();
    }
  }

  #end(error: unknown): void {
    if (this.#isOver) return;
    this.#isOver = true;
    // Closing the client ends its feeds as `break` would.
    this.#failure = hasCode(error, 'CLOSED') ? undefined : error;
    this.#wakeReaders();
  }

  #wakeReaders(): void {
    for (const wake of this.#readers.splice(0)) wake();
  }
}
