import { hasCode, RookeryError } from './errors.js';

const callbacksBySignal = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls back when `signal` aborts, at once if it already has, and returns how to stop listening.
 * Thousands of requests may share a signal, so they share one listener: an EventTarget's list is linear.
 */
export function onAbort(signal: AbortSignal | undefined, callback: () => void): () => void {
  if (signal === undefined || signal.aborted) {
    if (signal !== undefined) callback();
    return () => {};
  }
  const callbacks = callbacksBySignal.get(signal) ?? new Set();
  if (!callbacksBySignal.has(signal)) {
    callbacksBySignal.set(signal, callbacks);
    signal.addEventListener('abort', () => callbacks.forEach((each) => each()), { once: true });
  }
  callbacks.add(callback);
  return () => void callbacks.delete(callback);
}

/** The error for work that `signal` has stopped. The end of a session or client keeps its own code. */
export function abortError({ reason }: AbortSignal): RookeryError {
  if (hasCode(reason, 'ABORTED', 'CLOSED', 'SESSION_EXPIRED', 'CONNECT_FAILED', 'AUTH_FAILED', 'SASL_REQUIRED'))
    return reason;
  return new RookeryError('ABORTED', 'aborted', { cause: reason });
}

/** A controller that also aborts with any of `signals`. Abort it when done, which lets go of them. */
export function following(...signals: (AbortSignal | undefined)[]): AbortController {
  const controller = new AbortController();
  for (const signal of signals) {
    if (signal === undefined) continue;
    const stopListening = onAbort(signal, () => controller.abort(abortError(signal)));
    onAbort(controller.signal, stopListening);
  }
  return controller;
}

/** A flag that one waiter can sleep on. Raising it before the wait is not lost. */
export class Wakeup {
  #raised = false;
  #wake: (() => void) | undefined;

  readonly raise = (): void => {
    this.#raised = true;
    this.#wake?.();
  };

  async wait(signal: AbortSignal): Promise<void> {
    if (!this.#raised) {
      const woken = new Promise<void>((resolve) => (this.#wake = resolve));
      const stopListening = onAbort(signal, this.raise);
      await woken;
      stopListening();
    }
    this.#raised = false;
    if (signal.aborted) throw abortError(signal);
  }
}
