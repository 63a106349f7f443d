/** Time and timers. No method runs its action before it returns. */
export interface Clock {
  /** Monotonic milliseconds, on the same clock as the replica's. */
  now(): number;
  /** Runs `action` after the input that is already waiting. */
  soon(action: () => void): void;
  /** Returns a function that cancels the timer. */
  after(delayMs: number, action: () => void): () => void;
}

/** Runs `action` every `intervalMs`, until the returned function is called. Turns missed in a pause are not made up. */
export function repeat(clock: Clock, intervalMs: number, action: () => void): () => void {
  const run = (): void => {
    cancel = clock.after(intervalMs, run);
    action();
  };
  let cancel = clock.after(intervalMs, run);
  return () => cancel();
}
