import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { createServer, isIP, type Server, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatHost, isWildcard } from '@rookery/protocol';
import type { Logger } from '@rookery/replica';
import type { ListenAddress, ServerConfig } from './config/server-config.js';

/** A pod's own name may not resolve, or its address not be up, for a while after it starts. */
const PASSING_ERRORS = new Set(['ENOTFOUND', 'EAI_AGAIN', 'EADDRNOTAVAIL']);
const ATTEMPTS = 60;
const RETRY_MS = 500;

export class ListenError extends Error {
  override readonly name = 'ListenError';
}

export const formatAddress = (host: string | undefined, port: number | undefined): string =>
  `${formatHost(host ?? '*')}:${port}`;

/** A dual-stack listener shows IPv4 callers in mapped form, which no `ip` ACL or certificate would match. */
export const addressOf = (socket: Socket): string => (socket.remoteAddress ?? '').replace(/^::ffff:(?=\d+\.)/, '');

type AddressPreferences = Pick<ServerConfig, 'usesIpv4Only' | 'prefersIpv6'>;

/** In Java's order, so that `localhost` is 127.0.0.1 even where the system lists ::1 first. */
export const addressesOf = (
  host: string,
  { usesIpv4Only, prefersIpv6 }: AddressPreferences,
): Promise<LookupAddress[]> =>
  lookup(host, {
    all: true,
    family: usesIpv4Only && !isIP(host) ? 4 : 0,
    order: prefersIpv6 ? 'ipv6first' : 'ipv4first',
  });

export type ListenSettings = AddressPreferences & { readonly backlog?: number };

/** To Java, 0.0.0.0 and :: both mean every interface of both families. To Node, that is no host at all. */
export function bindingOf({ host, port }: ListenAddress, { usesIpv4Only }: ListenSettings): ListenAddress {
  if (host !== undefined && !isWildcard(host)) return { host, port };
  return { host: usesIpv4Only ? '0.0.0.0' : undefined, port };
}

/** One attempt. Rejects with a `ListenError`. */
export async function bind(
  server: Server,
  address: ListenAddress,
  settings: ListenSettings,
  forWhom: string,
): Promise<void> {
  try {
    const { host: name, port } = bindingOf(address, settings);
    const host = name && (await addressesOf(name, settings))[0]!.address;
    await once(server.listen({ host, port, backlog: settings.backlog }), 'listening');
  } catch (cause) {
    const { code = 'unknown error' } = cause as NodeJS.ErrnoException;
    const why = code === 'EADDRINUSE' ? 'another process has that port' : code;
    throw new ListenError(`cannot listen for ${forWhom} on ${formatAddress(address.host, address.port)}: ${why}`, {
      cause,
    });
  }
}

/** For a start: it waits a while for an address that may be about to come up. */
export async function listen(
  server: Server,
  address: ListenAddress,
  settings: ListenSettings,
  forWhom: string,
  logger: Logger,
): Promise<void> {
  for (let attempt = 1; !server.listening; attempt++) {
    await bind(server, address, settings, forWhom).catch(async (error: ListenError) => {
      const { code = '' } = error.cause as NodeJS.ErrnoException;
      if (!PASSING_ERRORS.has(code) || attempt === ATTEMPTS) throw error;
      if (attempt === 1) logger.warn({}, `${error.message}; trying again`);
      await sleep(RETRY_MS);
    });
  }
  logAcceptErrors(server, forWhom, logger);
}

/** A failed accept costs one connection, not the member. */
export function logAcceptErrors(server: Server, forWhom: string, logger: Logger): void {
  server.on('error', (err) => logger.error({ err }, `cannot accept ${forWhom}`));
}

/** A ZooKeeper that still runs from the same zoo.cfg holds the client port. */
export async function requireFreePort(config: ServerConfig, logger: Logger): Promise<void> {
  const server = createServer((socket) => socket.destroy());
  await listen(server, config.clientAddress, config, 'clients', logger).catch((cause: Error) => {
    throw new ListenError(`${cause.message}; nothing is imported while ZooKeeper may be running`, { cause });
  });
  await once(server.close(), 'close');
}
