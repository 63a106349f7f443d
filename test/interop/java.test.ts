import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { debianJars, tempFolder, until, ZOOKEEPER_CLASS_PATH } from '@rookery/harness';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Program } from '../support/program.js';
import { CHROOT, dataAt, direct, killLeader, stage } from './stage.js';

const QUIET_AND_QUICK = ['-XX:TieredStopAtLevel=1', '-Dorg.slf4j.simpleLogger.defaultLogLevel=error'];
const classes = tempFolder();
const curator = debianJars('curator-client', 'curator-framework', 'curator-recipes', 'guava');
const classPath = [ZOOKEEPER_CLASS_PATH, curator, classes.path].join(':');
const java = (name: string, hosts: string) => new Program('java', [...QUIET_AND_QUICK, '-cp', classPath, name, hosts]);

beforeAll(() => {
  const sources = ['Script', 'JavaClient', 'CuratorRecipes'].map((name) =>
    join(import.meta.dirname, `programs/${name}.java`),
  );
  execFileSync('javac', ['-cp', classPath, '-d', classes.path, ...sources], { stdio: 'pipe' });
});
afterAll(() => classes.remove());

test("Apache's Java client keeps its writes, session, watches and rights when the leader, then all, are killed", async () => {
  const { ensemble, hosts } = await stage();
  expect(await direct(java('JavaClient', hosts), ensemble)).toEqual([
    'sessions',
    'nodes',
    'multi',
    'acls',
    'watches',
    'reaping',
    'leader killed',
    'all killed',
    'close',
  ]);
  expect(await dataAt(ensemble, `${CHROOT}/m`)).toBe('set');
});

test("Curator's lock, containers, cache and leader latch work while leaders are killed", async () => {
  const { ensemble, hosts } = await stage();
  expect(await direct(java('CuratorRecipes', hosts), ensemble)).toEqual([
    'connect',
    'lock',
    'containers',
    'cache',
    'leader latch',
  ]);
  expect(await dataAt(ensemble, `${CHROOT}/cached/c`)).toBe('3');
});

test("zkCli's commands work before and after the leader is killed", async () => {
  const { ensemble, hosts } = await stage();
  const cli = new Program('/usr/share/zookeeper/bin/zkCli.sh', ['-server', hosts], {
    env: { ...process.env, CLIENT_JVMFLAGS: QUIET_AND_QUICK.join(' ') },
  });
  await cli.sees(/state:SyncConnected/);
  await cli.answers('create /a first', /Created \/a\n/);
  await cli.answers('create -s /a/s- x', /Created \/a\/s-0000000000\n/);
  await cli.answers('create -e /owned x', /Created \/owned\n/);
  await cli.answers('create -c /a/box', /Created \/a\/box\n/);
  await cli.answers('create -t 600000 /a/ttl', /Created \/a\/ttl\n/);
  await cli.answers('create /a', /Node already exists: \/a\n/);
  await cli.answers('ls /a', /\[box, s-0000000000, ttl\]\n/);
  await cli.answers('getAllChildrenNumber /', /^5\n/m);
  await cli.answers('set -v 3 /a x', /version No is not valid/);
  cli.type('addauth digest reader:word');
  await cli.answers('whoami', /digest: reader\n/);
  await cli.answers('setAcl -s /a auth::cdrwa', /aclVersion = 1\n/);
  await cli.answers('getAcl /a', /'digest,'reader:\S+\n: cdrwa\n/);
  await cli.answers('get -w /a', /^first\n/m);

  await killLeader(ensemble);
  // It may have been on any member, and a request made while it reconnects can fail.
  await until('a sync', async () => (await cli.answers('sync /', /Sync (is OK|has failed)/))[1] === 'is OK');
  await cli.answers('set /a second', /type:NodeDataChanged path:\/a\n/);
  await cli.answers('get -s /a', /^second\n[^]*dataVersion = 1\n[^]*numChildren = 3\n/m);
  cli.type('deleteall /a');
  await cli.answers('ls /', /\[owned\]\n/);
  expect(await dataAt(ensemble, `${CHROOT}/owned`)).toBe('x');
  cli.type('quit');
  expect(await cli.ended).toBe(0);
  expect(await dataAt(ensemble, `${CHROOT}/owned`)).toBeUndefined();
});
