import { type Bytes, Code, Writer, type Zxid } from '@rookery/protocol';
import { type RookeryError, serverError } from '../errors.js';
import type { Operation } from '../operations/operation.js';
import type { Verdict } from './evidence.js';

const SLAB_BYTES = 32 << 10;

/** Bodies are encoded when the call is made, side by side, and stay there in case they must be sent again. */
let slab = new Writer(SLAB_BYTES);

/** An operation on its way, from the call until its promise settles. */
export class Request<T = unknown> {
  readonly operation: Operation<T>;
  readonly body: Bytes;
  readonly bodyAt: number;
  readonly bodyBytes: number;
  readonly promise: Promise<T>;
  isSettled = false;
  xid = 0;
  sentAtMs = 0;
  retries = 0;
  /** Its id in the Once extension, or 0. */
  onceId = 0;
  /** True for a write from the moment it is sent, unless it is later shown to have had no effect. */
  mayHaveRun = false;
  /** For a write whose reply was lost: if it ran, its zxid is above this. */
  lostAfterZxid: Zxid | undefined;
  verdict: Verdict<T> | undefined;
  stopListening: (() => void) | undefined;
  #resolve!: (result: never) => void;
  #reject!: (error: unknown) => void;

  constructor(operation: Operation<T>) {
    if (slab.length > SLAB_BYTES - 1024) slab = new Writer(SLAB_BYTES);
    this.operation = operation;
    this.bodyAt = slab.length;
    operation.encode(slab);
    this.body = slab.bytes;
    this.bodyBytes = slab.length - this.bodyAt;
    this.promise = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  resolve(result: T): void {
    this.#settle();
    this.#resolve(result as never);
  }

  reject(error: unknown): void {
    this.#settle();
    this.#reject(error);
  }

  /** Gives up without an answer. For a write that was sent, that is never a plain failure. */
  abandon(cause: RookeryError, path: string | undefined): void {
    if (!this.isSettled) this.reject(this.mayHaveRun ? serverError(Code.OutcomeUnknown, { path, cause }) : cause);
  }

  #settle(): void {
    this.isSettled = true;
    this.stopListening?.();
  }
}
