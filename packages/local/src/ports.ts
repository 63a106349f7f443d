import { randomInt } from 'node:crypto';
import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

export const HOST = '127.0.0.1';
/** Below the ephemeral range, so that no outgoing connection takes a port while its member restarts. */
const FIRST_PORT = 10_000;
const END_PORT = 32_768;
const MAX_ATTEMPTS = 100;

export interface PortRange {
  readonly first: number;
  release(): void;
}

/**
 * Consecutive free TCP ports, which stay this process's until it releases them or ends. The claim is a UDP socket on
 * the same number: other test processes see it, and the kernel releases it.
 */
export async function claimPortRange(count: number): Promise<PortRange> {
  const guards: Socket[] = [];
  const release = () => guards.splice(0).forEach((guard) => guard.close());
  const claim = (port: number) => {
    const guard = createSocket('udp4').unref();
    guards.push(guard);
    return succeedsUnlessTaken(once(guard.bind({ port, address: HOST, exclusive: true }), 'listening'));
  };
  try {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const first = randomInt(FIRST_PORT, END_PORT - count);
      let port = first;
      while (port < first + count && (await claim(port)) && (await isPortFree(port))) port++;
      if (port === first + count) return { first, release };
      release();
    }
    throw new Error(`found no ${count} free ports in a row`);
  } catch (error) {
    release();
    throw error;
  }
}

/** The first of `count` consecutive free TCP ports, which stay this process's until it ends. */
export const claimPorts = async (count = 1): Promise<number> => (await claimPortRange(count)).first;

export async function isPortFree(port: number): Promise<boolean> {
  const probe = createServer((socket) => socket.destroy());
  const isFree = await succeedsUnlessTaken(once(probe.listen({ port, host: HOST, exclusive: true }), 'listening'));
  if (isFree) await once(probe.close(), 'close');
  return isFree;
}

const succeedsUnlessTaken = (binding: Promise<unknown>): Promise<boolean> =>
  binding.then(
    () => true,
    (error: NodeJS.ErrnoException) => (error.code === 'EADDRINUSE' ? false : Promise.reject(error)),
  );
