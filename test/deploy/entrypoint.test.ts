import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { folderForTest } from '../support/ensemble.js';
import { run } from '../support/program.js';
import { REPOSITORY } from './manifests.js';

/** Runs the entry point with a stand-in for `rookery` that prints its zoo.cfg's path and its flags. */
async function enter(folder, variables = {}) {
  writeFileSync(join(folder, 'rookery'), '#!/bin/sh\necho "$2"; echo "$SERVER_JVMFLAGS"', { mode: 0o755 });
  const places = { TMPDIR: folder, ZOO_CONF_DIR: folder, ZOO_DATA_DIR: folder };
  const env = { PATH: folder + delimiter + process.env.PATH, ...places, ...variables };
  const { code, output } = await run(join(REPOSITORY, 'deploy/docker/entrypoint.sh'), [], { env });
  expect(code, output).toBe(0);
  const [config, flags] = output.split('\n');
  return { config, flags };
}

test('a mounted java.env is loaded, as zkServer.sh loads it', async () => {
  const folder = folderForTest();
  writeFileSync(join(folder, 'java.env'), 'SERVER_JVMFLAGS="$UNSET-Dzookeeper.audit.enable=true"\nfalse\n');
  expect((await enter(folder)).flags).toBe('-Dzookeeper.audit.enable=true');
});

test('a zoo.cfg that is made from the variables cannot be rewritten, since it does not last', async () => {
  const { config } = await enter(folderForTest());
  expect([config, dirname(config)].map((path) => statSync(path).mode & 0o222)).toEqual([0, 0]);
});

test('only a lone server has a default id', async () => {
  const folder = folderForTest();
  await enter(folder, { ZOO_SERVERS: 'server.1=a:1:2 server.2=b:1:2' });
  expect(existsSync(join(folder, 'myid'))).toBe(false);
  await enter(folder);
  expect(readFileSync(join(folder, 'myid'), 'utf8')).toBe('1\n');
});
