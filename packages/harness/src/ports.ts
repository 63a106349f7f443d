import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

export const HOST = '127.0.0.1';
/** Below the ephemeral range, so that no outgoing connection takes a port while its member restarts. */
const FIRST_PORT = 10_000;
const END_PORT = 32_768;
const MAX_ATTEMPTS = 100;

/**
 * The first of `count` consecutive free TCP ports, which stay this process's until it ends. The claim is a UDP socket
 * on the same number: other test processes see it, and the kernel releases it.
 */
export async function claimPorts(count = 1): Promise<number> {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const first = randomInt(FIRST_PORT, END_PORT - count);
    let claimed = 0;
    while (claimed < count && (await claim(first + claimed))) claimed++;
    if (claimed === count) return first;
  }
  throw new Error(`found no ${count} free ports in a row`);
}

async function claim(port: number): Promise<boolean> {
  const guard = createSocket('udp4').unref();
  try {
    await once(guard.bind(port, HOST), 'listening');
    const probe = createServer((socket) => socket.destroy());
    await once(probe.listen(port, HOST), 'listening');
    await once(probe.close(), 'close');
    return true;
  } catch {
    guard.close();
    return false;
  }
}
