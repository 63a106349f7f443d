import { lookup } from 'node:dns/promises';
import { connect, type Socket } from 'node:net';
import type { Address } from '../connect-string.js';
import { onAbort } from '../signals.js';
import { openTlsSocket, type TlsOptions } from './tls.js';

/** The one place where the client opens a socket. */
export const openSocket = ({ host, port }: Address, tls: TlsOptions | undefined, name = host): Socket =>
  tls ? openTlsSocket({ host, port }, name, tls) : connect({ host, port, noDelay: true });

export function shuffled<T>(items: readonly T[]): T[] {
  const keyed = items.map((item) => ({ item, key: Math.random() }));
  return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
}

/** Every address that the name has now, in random order: one name may stand for a whole ensemble. */
export function resolveAddresses({ host, port }: Address, timeoutMs: number, signal: AbortSignal): Promise<Address[]> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error('the name did not resolve in time')), timeoutMs).unref();
    const stopListening = onAbort(signal, () => reject(signal.reason));
    void lookup(host, { all: true })
      .then((found) => resolve(shuffled(found).map(({ address }) => ({ host: address, port }))), reject)
      .finally(() => {
        clearTimeout(timer);
        stopListening();
      });
  });
}
