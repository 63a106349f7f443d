import type { Address } from '../connect-string.js';

export interface Timer {
  /** Does nothing if the timer has already fired. */
  cancel(): void;
}

export interface Clock {
  /** Milliseconds on a monotonic clock. */
  now(): number;
  after(delayMs: number, action: () => void): Timer;
  /** Runs `action` once the input that is ready now has been handled, so that the requests it caused share one write. */
  afterInput(action: () => void): void;
  /** Runs `action` once the application has seen every result that it was given, and before any more input. */
  afterApplication(action: () => void): void;
}

export interface Randomness {
  /** From 0 up to 1. */
  random(): number;
  /** Bytes that nobody can predict. */
  randomBytes(length: number): Buffer;
}

export interface Socket {
  write(bytes: Buffer): void;
  destroy(): void;
}

export interface SocketListener {
  /** The chunk is the listener's to keep. */
  received(chunk: Buffer): void;
  /** May be called more than once, and after `destroy`. */
  closed(reason: Error): void;
}

/** Neither method calls back before it has returned. */
export interface Transport {
  /** Finds every IP address that the name has now. */
  resolve(name: string, done: (found: readonly string[] | Error) => void): void;
  /** `name` is the host as the connect string has it, which a TLS certificate must match. */
  open(address: Address, name: string, listener: SocketListener): Socket;
}

/**
 * All that a session needs from the world. The code that runs on it has no timer, socket, randomness or promise of its
 * own, so the simulator can run it and replay it from a seed.
 */
export interface ClientHost extends Clock, Randomness, Transport {}

/** Calls `action` at each interval until the result is cancelled, which `action` itself may do. */
export function every(clock: Clock, intervalMs: number, action: () => void): Timer {
  const fire = (): void => {
    timer = clock.after(intervalMs, fire);
    action();
  };
  let timer = clock.after(intervalMs, fire);
  return { cancel: () => timer.cancel() };
}
