import { RookeryError } from '../errors.js';
import type { Clock, Timer } from './host.js';

/** The last third of the timeout is the time that the holder of a lock has to stop. */
const ASSURED_SHARE = 2 / 3;

/**
 * The client's own view of how long its session must last. The server cannot expire a session sooner than one timeout
 * after the client sent something that was then answered, so the lease runs from that moment, on a monotonic clock.
 */
export class Lease {
  readonly #clock: Clock;
  readonly #onExpired: () => void;
  #timeoutMs: number;
  #renewedAtMs: number;
  #assurance = new AbortController();
  #timer: Timer | undefined;
  #isStopped = false;

  constructor(clock: Clock, sentAtMs: number, timeoutMs: number, onExpired: () => void) {
    this.#clock = clock;
    this.#renewedAtMs = sentAtMs;
    this.#timeoutMs = timeoutMs;
    this.#onExpired = onExpired;
    this.#schedule();
  }

  /** Aborts once the session may be about to expire. If it recovers, there is a new signal. */
  get assurance(): AbortSignal {
    this.#updateAssurance();
    return this.#assurance.signal;
  }

  renew(sentAtMs: number): void {
    if (sentAtMs <= this.#renewedAtMs) return;
    this.#renewedAtMs = sentAtMs;
    if (this.#assurance.signal.aborted) this.#schedule();
  }

  /** Members may grant different timeouts. */
  setTimeoutMs(timeoutMs: number): void {
    this.#timeoutMs = timeoutMs;
    this.#schedule();
  }

  stop(): void {
    this.#isStopped = true;
    this.#timer?.cancel();
  }

  #msUntil(share: number): number {
    return this.#renewedAtMs + this.#timeoutMs * share - this.#clock.now();
  }

  #updateAssurance(): void {
    if (this.#msUntil(ASSURED_SHARE) <= 0) {
      this.#assurance.abort(new RookeryError('CONNECTION_LOSS', 'the session is out of touch, and may expire'));
    } else if (this.#assurance.signal.aborted) {
      this.#assurance = new AbortController();
    }
  }

  #schedule(): void {
    this.#timer?.cancel();
    const isAssured = !this.assurance.aborted;
    // Reading `assurance` can run the application's abort listeners, and they may have ended the session.
    if (this.#isStopped) return;
    const check = () => (this.#msUntil(1) <= 0 ? this.#onExpired() : this.#schedule());
    this.#timer = this.#clock.after(Math.max(1, this.#msUntil(isAssured ? ASSURED_SHARE : 1)), check);
  }
}
