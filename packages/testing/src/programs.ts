import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { spawnTethered } from '@rookery/local';

/** This module is three folders below the package's root, in the sources and in the build. */
export const SERVER_COMMAND = [process.execPath, join(import.meta.dirname, '../../../bin/rookery.js'), 'server'];
const EXPIRE_SCRIPT = fileURLToPath(new URL('./expire.mjs', import.meta.url));
/** Variables that are meant for the machine's own server, or for the test process, such as a debugger's. */
const FOREIGN_VARIABLE = /^(ZOO|ROOKERY_)|JVMFLAGS$|^NODE_OPTIONS$/;

export const cleanEnvironment = (): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !FOREIGN_VARIABLE.test(name)));

/** It takes a process of its own, which a test's fake timers and mocked modules do not reach. */
export async function expireSession(address: string, superCredentials: string, sessionId: bigint): Promise<void> {
  const child = spawnTethered(process.execPath, [EXPIRE_SCRIPT, address, String(sessionId)], {
    env: { ...cleanEnvironment(), SUPER_CREDENTIALS: superCredentials },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const [reason, [code]] = await Promise.all([text(child.stderr!), once(child, 'exit')]);
  if (code !== 0) throw new Error(`could not expire session ${sessionId}: ${reason.trim()}`);
}
