import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Ensemble, requests, until } from '@rookery/harness';
import { expect, onTestFinished, test } from 'vitest';
import { run } from '../support/program.js';

const BIN = join(import.meta.dirname, '../../bin/rookery.js');

/** A stopped member, and what to put before a command so that it runs with odd-disk.c and the given settings. */
async function stage() {
  const ensemble = await Ensemble.create({ size: 1, settings: { snapSizeLimitInKb: 64 } });
  onTestFinished(() => ensemble.stop());
  const shim = join(ensemble.folder, 'odd-disk.so');
  execFileSync('cc', ['-shared', '-fPIC', join(import.meta.dirname, 'odd-disk.c'), '-o', shim, '-ldl']);
  const withShim = (...settings: string[]) => ['env', `LD_PRELOAD=${shim}`, 'UV_USE_IO_URING=0', ...settings];
  return { ensemble, member: ensemble.member(1), withShim };
}

async function createNodes(ensemble: Ensemble, prefix: string) {
  await ensemble.startAll();
  const client = await ensemble.member(1).connect();
  for (let n = 0; n < 150; n++) await client.call(requests.create(`/${prefix}${n}`, Buffer.alloc(200)));
}

async function countNodes(ensemble: Ensemble) {
  await ensemble.startAll();
  const client = await ensemble.member(1).connect();
  const { length } = await client.call(requests.getChildren('/'));
  await client.close();
  return length;
}

test("each read of a start fails in turn, LevelDB's too, and no data is lost", async () => {
  const { ensemble, member, withShim } = await stage();
  const { command } = member;
  await createNodes(ensemble, 'a');
  await member.kill();
  let refusals = 0;
  for (let failAt = 1, hasFailed = true; hasFailed; failAt++) {
    const logged = member.log().length;
    member.useCommand([...withShim(`FAIL_UNDER=${member.dataDir}/rookery`, `FAIL_READ=${failAt}`), ...command]);
    member.start();
    await until('the start to end', () => !member.running || member.log().includes('"msg":"started"', logged));
    if (!member.running) refusals++;
    await member.kill();
    const log = member.log().slice(logged);
    expect(log).not.toMatch(/damaged/);
    hasFailed = log.includes('odd disk: a read failed');
  }
  expect(refusals).toBeGreaterThan(10);
  member.useCommand(command);
  expect(await countNodes(ensemble)).toBe(151);
});

test('a member, its lock and a backup work on a file system that cannot sync a folder', async () => {
  const { ensemble, member, withShim } = await stage();
  const [env, ...settings] = withShim('REFUSE_FOLDER_SYNC=1');
  const rookery = (...words: string[]) => run(env!, [...settings, process.execPath, BIN, ...words]);
  member.useCommand([env!, ...settings, ...member.command]);
  await createNodes(ensemble, 'a');
  expect((await rookery('inspect', member.configPath)).output).toContain('in use by another server');
  await member.kill();
  await createNodes(ensemble, 'b');
  await member.kill();
  const file = join(ensemble.folder, 'backup');
  expect(await rookery('backup', file, '--from', member.configPath)).toMatchObject({ code: 0 });
  expect(existsSync(file)).toBe(true);
  expect(await countNodes(ensemble)).toBe(301);
});
