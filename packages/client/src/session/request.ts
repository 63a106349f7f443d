import { type Bytes, Code, Writer, type Zxid } from '@rookery/protocol';
import { type RookeryError, serverError } from '../errors.js';
import type { Operation, Verdict } from '../operations/operation.js';
import { abortError, onAbort } from '../signals.js';

const SLAB_BYTES = 32 << 10;

/** Bodies are encoded when the call is made, side by side, and stay there in case they must be sent again. */
let slab = new Writer(SLAB_BYTES);

/** An operation on its way, from the call until it is settled with a result or an error. */
export class Request<T = unknown> {
  readonly operation: Operation<T>;
  readonly body: Bytes;
  readonly bodyAt: number;
  readonly bodyBytes: number;
  readonly #resolve: (result: never) => void;
  readonly #reject: (error: unknown) => void;
  #isSettled = false;
  #xid = 0;
  #sentAtMs = 0;
  #retries = 0;
  #onceId = 0;
  #mayHaveRun = false;
  #lostAfterZxid: Zxid | undefined;
  #verdict: Verdict<T> | undefined;
  #stopListening: (() => void) | undefined;

  constructor(operation: Operation<T>, resolve: (result: T) => void, reject: (error: unknown) => void) {
    if (slab.length > SLAB_BYTES - 1024) slab = new Writer(SLAB_BYTES);
    this.operation = operation;
    this.bodyAt = slab.length;
    operation.encode(slab);
    this.body = slab.bytes;
    this.bodyBytes = slab.length - this.bodyAt;
    this.#resolve = resolve;
    this.#reject = reject;
  }

  get isSettled(): boolean {
    return this.#isSettled;
  }

  get xid(): number {
    return this.#xid;
  }

  /** When it was last sent. */
  get sentAtMs(): number {
    return this.#sentAtMs;
  }

  /** Its id in the Once extension, or 0. */
  get onceId(): number {
    return this.#onceId;
  }

  /** True for a write from the moment it is sent, unless it is later shown to have had no effect. */
  get mayHaveRun(): boolean {
    return this.#mayHaveRun;
  }

  /** For a write whose reply was lost: if it ran, its zxid is above this. */
  get lostAfterZxid(): Zxid | undefined {
    return this.#lostAfterZxid;
  }

  get verdict(): Verdict<T> | undefined {
    return this.#verdict;
  }

  /** `path` is the one that the error will name. */
  abandonOn(signal: AbortSignal, path: string | undefined): void {
    this.#stopListening = onAbort(signal, () => this.abandon(abortError(signal), path));
  }

  sent(xid: number, onceId: number, nowMs: number): void {
    this.#xid = xid;
    this.#onceId = onceId;
    this.#sentAtMs = nowMs;
    this.#mayHaveRun = this.operation.kind === 'write';
  }

  /** Its connection has ended before its reply came. `repliedZxid` is the zxid of the last reply that did come. */
  lost(repliedZxid: Zxid): void {
    if (this.#mayHaveRun) this.#lostAfterZxid ??= repliedZxid;
  }

  /** A write that had no effect becomes like one that was never sent. */
  judged(verdict: Verdict<T>): void {
    this.#mayHaveRun = verdict !== 'no-effect';
    if (this.#mayHaveRun) this.#verdict = verdict;
    else this.#verdict = this.#lostAfterZxid = undefined;
  }

  /** Returns how many retries it has used, with this one. */
  useRetry(): number {
    return ++this.#retries;
  }

  resolve(result: T): void {
    this.#settle();
    this.#resolve(result as never);
  }

  reject(error: unknown): void {
    this.#settle();
    this.#reject(error);
  }

  /** Gives up without an answer. A write that may have run fails with OUTCOME_UNKNOWN, and any other with `cause`. */
  abandon(cause: RookeryError, path: string | undefined): void {
    if (!this.#isSettled) this.reject(this.#mayHaveRun ? serverError(Code.OutcomeUnknown, { path, cause }) : cause);
  }

  #settle(): void {
    this.#isSettled = true;
    this.#stopListening?.();
  }
}
