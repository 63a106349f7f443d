import { once } from 'node:events';
import { createServer, type ListenOptions, type Server, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '@rookery/replica';

/** A pod's own name may not resolve, or its address not be up, for a while after it starts. */
const PASSING_ERRORS = new Set(['ENOTFOUND', 'EAI_AGAIN', 'EADDRNOTAVAIL']);
const ATTEMPTS = 60;
const RETRY_MS = 500;

export class ListenError extends Error {
  override readonly name = 'ListenError';
}

export const formatAddress = (host: string | undefined, port: number | undefined): string =>
  `${host?.includes(':') ? `[${host}]` : (host ?? '*')}:${port}`;

/** A dual-stack listener shows IPv4 callers in mapped form, which no `ip` ACL or certificate would match. */
export const addressOf = (socket: Socket): string => (socket.remoteAddress ?? '').replace(/^::ffff:(?=\d+\.)/, '');

export async function listen(server: Server, options: ListenOptions, forWhom: string, logger: Logger): Promise<void> {
  const address = formatAddress(options.host, options.port);
  for (let attempt = 1; !server.listening; attempt++) {
    try {
      await once(server.listen(options), 'listening');
    } catch (cause) {
      const { code = 'unknown error' } = cause as NodeJS.ErrnoException;
      const why = code === 'EADDRINUSE' ? 'another process has that port' : code;
      if (!PASSING_ERRORS.has(code) || attempt === ATTEMPTS) {
        throw new ListenError(`cannot listen for ${forWhom} on ${address}: ${why}`, { cause });
      }
      if (attempt === 1) logger.warn({ address, code }, `cannot listen for ${forWhom} yet`);
      await sleep(RETRY_MS);
    }
  }
  // Running out of file descriptors fails one accept, not the member.
  server.on('error', (err) => logger.error({ err }, `cannot accept ${forWhom}`));
}

/** A ZooKeeper that still runs from the same zoo.cfg holds the client port. */
export async function requireFreePort(address: ListenOptions, logger: Logger): Promise<void> {
  const server = createServer((socket) => socket.destroy());
  await listen(server, address, 'clients', logger).catch((cause: Error) => {
    throw new ListenError(`${cause.message}; nothing is imported while ZooKeeper may be running`, { cause });
  });
  await once(server.close(), 'close');
}
