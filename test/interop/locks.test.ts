// The table in docs/recipes.md, against the real libraries.
import { join } from 'node:path';
import type { Dialect } from '@rookery/client';
import { debianJars, ZOOKEEPER_CLASS_PATH } from '@rookery/harness';
import { expect } from 'vitest';
import { hasChildren, withEnsemble, type World } from '../client/support/fixture.js';
import { Program } from '../support/program.js';
import { SERVER } from './stage.js';

const test = withEnsemble({ kind: SERVER, size: 1 });
const PROGRAMS = join(import.meta.dirname, 'programs');

/** For each of a library's recipes, the dialect that it waits for. */
async function meet(world: World, program: Program, dialects: Record<string, Dialect | undefined>): Promise<void> {
  const ANSWER = /^> (\w+)\n/m;
  const ask = async (line: string) => (await program.answers(line, ANSWER))[1];
  let count = 0;
  for (const zk of [await world.client(), await world.client({ identifier: 'host-1' })]) {
    for (const [kind, dialect] of Object.entries(dialects)) {
      for (const side of ['write', 'read'] as const) {
        // kazoo's plain Lock ignores every reader, its own included.
        if (kind === 'lock' && side === 'read') continue;
        const path = `/lock-${++count}`;
        const lock = zk.readWriteLock(path)[side];
        const isShared = kind === 'read' && side === 'read';
        const story = `their ${kind} and our ${side}`;

        // They come first, and we wait in any dialect.
        expect(await ask(`hold ${kind} ${path}`)).toBe('granted');
        const tried = await lock.tryAcquire();
        expect(tried !== undefined, story).toBe(isShared);
        await tried?.release();
        const waiting = lock.acquire({ dialect });
        await hasChildren(zk, path, 2);
        await ask('release');
        const hold = await waiting;

        expect(await ask(`try ${kind} ${path}`), story).toBe(isShared ? 'granted' : 'refused');
        if (isShared) await ask('release');
        await hasChildren(zk, path, 1);
        program.type(`hold ${kind} ${path}`);
        await hasChildren(zk, path, 2);
        await hold.release();
        expect((await program.sees(ANSWER))[1], story).toBe('granted');
        await ask('release');
      }
    }
  }
}

test("Curator's recipes and ours wait for each other", async ({ world }) => {
  const classPath = [
    ZOOKEEPER_CLASS_PATH,
    debianJars('curator-client', 'curator-framework', 'curator-recipes', 'guava'),
  ];
  const flags = [
    '-XX:TieredStopAtLevel=1',
    '-Dorg.slf4j.simpleLogger.defaultLogLevel=error',
    '-cp',
    classPath.join(':'),
  ];
  const hosts = world.ensemble.connectString + world.root;
  await meet(world, new Program('java', [...flags, join(PROGRAMS, 'CuratorLocks.java'), hosts]), {
    mutex: undefined,
    read: 'curator-read-write',
    write: 'curator-read-write',
    latch: 'curator-latch',
  });
});

test("kazoo's locks and ours wait for each other", async ({ world }) => {
  const hosts = world.ensemble.connectString + world.root;
  await meet(world, new Program('/usr/bin/python3', [join(PROGRAMS, 'kazoo_locks.py'), hosts]), {
    'lock-with-pattern': undefined,
    lock: 'kazoo',
    read: 'kazoo',
    write: 'kazoo',
  });
});
