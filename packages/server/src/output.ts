import { constants, fstatSync, openSync } from 'node:fs';
import { isatty } from 'node:tty';
import { Worker } from 'node:worker_threads';
import { type OutputCounters, writeLines } from './output-thread.js';

/** How long an exit waits for the last lines. */
const MAX_FLUSH_MS = 2000;
/** How long a running member waits for a line. */
const MAX_PAUSE_MS = 50;
/** A call that has not returned after this long is taken to be stuck. */
const MAX_CALL_MS = 200;

const newCounter = (): Int32Array => new Int32Array(new SharedArrayBuffer(4));

/**
 * Opens a terminal or a pipe a second time, so that it can be non-blocking for us and stay as it is for other processes.
 * Where the system does not allow that, the thread blocks on it, as it may on a file.
 */
function withoutBlocking(fd: number): number {
  try {
    if (!isatty(fd) && !fstatSync(fd).isFIFO()) return fd;
    return openSync(`/proc/self/fd/${fd}`, constants.O_WRONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
  } catch {
    return fd;
  }
}

/**
 * Standard output or standard error, written by a thread of its own. Node writes to terminals and files on the main
 * thread, where a reader that stalls would freeze the member, and libuv's pool is needed for the log's syncs.
 */
export class Output {
  readonly #counters: OutputCounters = {
    unwrittenBytes: newCounter(),
    failedLines: newCounter(),
    isInCall: newCounter(),
    isClosed: newCounter(),
  };
  readonly #thread: Worker;
  /** The lines of this turn of the event loop, which go to the thread together. */
  #batch = '';
  #isStalled = false;

  constructor(fd: number) {
    this.#thread = new Worker(`(${String(writeLines)})(require('node:fs'), require('node:worker_threads'))`, {
      eval: true,
      execArgv: [],
      env: {},
      workerData: { fd: withoutBlocking(fd), ...this.#counters },
    });
    this.#thread.unref();
  }

  get unwrittenBytes(): number {
    return Atomics.load(this.#counters.unwrittenBytes, 0);
  }

  /** How many lines the system has refused since the last call. */
  takeFailedLines(): number {
    return Atomics.exchange(this.#counters.failedLines, 0, 0);
  }

  /** Never blocks. The caller bounds `unwrittenBytes`. */
  write(line: string): void {
    if (this.#batch === '') queueMicrotask(() => this.#send());
    this.#batch += line;
    Atomics.add(this.#counters.unwrittenBytes, 0, Buffer.byteLength(line));
  }

  /**
   * Blocks briefly until the lines so far are written. After one such wait has timed out, it does not wait again until
   * the reader has caught up.
   */
  flush(): void {
    if (this.#isStalled && this.unwrittenBytes > Buffer.byteLength(this.#batch)) return;
    this.#isStalled = !this.#drain(MAX_PAUSE_MS);
  }

  /** Blocks for a bounded time while the last lines are written. Returns false if the thread is stuck in a call. */
  close(): boolean {
    const { isInCall, isClosed } = this.#counters;
    this.#drain(MAX_FLUSH_MS);
    Atomics.store(isClosed, 0, 1);
    Atomics.wait(isInCall, 0, 1, MAX_CALL_MS);
    return Atomics.load(isInCall, 0) === 0;
  }

  /** Returns false if the time ran out. */
  #drain(maxMs: number): boolean {
    this.#send();
    const deadline = performance.now() + maxMs;
    for (let left; (left = this.unwrittenBytes) > 0;) {
      if (performance.now() >= deadline) return false;
      Atomics.wait(this.#counters.unwrittenBytes, 0, left, deadline - performance.now());
    }
    return true;
  }

  #send(): void {
    if (this.#batch !== '') this.#thread.postMessage(this.#batch);
    this.#batch = '';
  }
}

let stdout: Output | undefined;

/** The one writer of standard output, so that the log's lines and the audit log's stay whole and in order. */
export const standardOutput = (): Output => (stdout ??= new Output(1));
