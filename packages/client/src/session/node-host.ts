import { randomBytes } from 'node:crypto';
import { lookup } from 'node:dns/promises';
import { connect, type Socket } from 'node:net';
import type { Address } from '../connect-string.js';
import type { ClientHost } from './host.js';
import { openTlsSocket, type TlsOptions } from './tls.js';

// Captured once, so that an application whose tests install fake timers does not stop its session's pings.
const { setTimeout, clearTimeout, setImmediate, queueMicrotask } = globalThis;
const now = performance.now.bind(performance);
const nextTick = process.nextTick.bind(process);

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
  afterApplication: (action) => queueMicrotask(() => nextTick(action)),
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
