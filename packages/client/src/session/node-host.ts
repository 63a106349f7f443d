import { randomBytes } from 'node:crypto';
import { lookup } from 'node:dns/promises';
import { connect, type Socket } from 'node:net';
import { performance } from 'node:perf_hooks';
import timers from 'node:timers';
import type { Address } from '../connect-string.js';
import type { ClientHost } from './host.js';
import { openTlsSocket, type TlsOptions } from './tls.js';

/**
 * A test's fake timers must not stop a session's pings, or swallow the one flush that all later requests wait for. The
 * functions are captured once, so fakes that come later are never seen. One that is already there is unwrapped: Jest,
 * Vitest and Sinon all use @sinonjs/fake-timers, which keeps the original on the fake's clock.
 */
function real<Owner, Name extends keyof Owner & string>(owner: Owner, name: Name): Owner[Name] {
  const { clock } = owner[name] as { clock?: Record<string, Owner[Name]> };
  return clock?.[`_${name}`] ?? owner[name];
}

const setTimeout = real(timers, 'setTimeout');
const clearTimeout = real(timers, 'clearTimeout');
const setImmediate = real(timers, 'setImmediate');
const nextTick = real(process, 'nextTick');

/** Fakes replace the global `performance`, and not this one. */
export const now = performance.now.bind(performance);

export const sleep = (delayMs: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, delayMs));

/** The one place where the client opens a socket. */
export const openSocket = ({ host, port }: Address, tls: TlsOptions | undefined, name = host): Socket =>
  tls ? openTlsSocket({ host, port }, name, tls) : connect({ host, port, noDelay: true });

/** A timer that does not keep the process alive. */
export const afterInBackground = (delayMs: number, action: () => void): void =>
  void setTimeout(action, delayMs).unref();

const addressesOf = async (name: string): Promise<string[]> =>
  (await lookup(name, { all: true })).map(({ address }) => address);

export const nodeHost = (tls: TlsOptions | undefined): ClientHost => ({
  now,
  after(delayMs, action) {
    const timeout = setTimeout(action, delayMs);
    return { cancel: () => clearTimeout(timeout) };
  },
  afterInput: (action) => void setImmediate(action),
  // A tick that is queued from a microtask runs when no microtask is left, and before Node reads any more input.
  afterApplication: (action) => void Promise.resolve().then(() => nextTick(action)),
  random: () => Math.random(),
  randomBytes,
  resolve: (name, done) => void addressesOf(name).then(done, done),
  open(address, name, listener) {
    try {
      return openSocket(address, tls, name)
        .on('error', (error) => listener.closed(error))
        .on('close', () => listener.closed(new Error('the server closed the connection')))
        .on('data', (chunk) => listener.received(chunk));
    } catch (error) {
      // Node refuses some TLS options only when it connects.
      nextTick(() => listener.closed(error as Error));
      return { write() {}, destroy() {} };
    }
  },
});
