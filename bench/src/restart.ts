import { requests, until } from '@rookery/harness';
import type { Context } from './suite.js';
import { expectChildren, type Key } from './znodes.js';

const RESTART_LIMIT_MS = 180_000;

/** Kills every member, and times their start up to the first write. The keys must still have all their children. */
export async function restartMs({ ensemble }: Context, keys: readonly Key[], childCount: number): Promise<number> {
  const { members } = ensemble;
  await ensemble.killAll();
  const startedAt = performance.now();
  for (const member of members) member.start();
  let attempts = 0;
  const connect = () => members[attempts++ % members.length]!.connect().catch(() => undefined);
  const client = await until('a session', connect, RESTART_LIMIT_MS);
  await client.call(requests.setData(keys[0]!.path, keys[0]!.value));
  const elapsedMs = performance.now() - startedAt;
  await expectChildren(client, keys, childCount);
  await client.close();
  return elapsedMs;
}
