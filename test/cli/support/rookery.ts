import { ROOKERY_BIN } from '@rookery/harness';
import type { World } from '../../client/support/fixture.js';
import { start } from '../../client/support/programs.js';

/** Starts the command in a test's chroot. */
export function rookery(world: World, words: string[], input?: string | Buffer) {
  const env = { ROOKERY_SERVER: world.ensemble.member(1).address + world.root };
  return start(process.execPath, [ROOKERY_BIN, ...words], { env, input });
}

export const run = (world: World, words: string, input?: string | Buffer) =>
  rookery(world, words.split(' '), input).ended;
