import { cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '@rookery/client';
import { Ensemble, requests, until } from '@rookery/harness';
import { Code, CreateMode, epochOf } from '@rookery/protocol';
import { expect, onTestFinished, test } from 'vitest';
import { ensembleForTest, folderForTest } from './support/ensemble.js';
import { readTree, rookery, SUPER_FLAG, SUPER_USER } from './support/tree.js';

const FIXTURE = join(import.meta.dirname, 'fixtures/zookeeper-3.8');
const failure = (text: string) => ({
  code: expect.toSatisfy((code) => code !== 0),
  output: expect.stringContaining(text),
});

async function stoppedEnsemble(size: number) {
  const ensemble = await Ensemble.create({ size, jvmFlags: [SUPER_FLAG], settings: { enforceQuota: true } });
  onTestFinished(() => ensemble.stop());
  return ensemble;
}

test("an ensemble starts on ZooKeeper's folders, and serves its tree and its sessions", async () => {
  const { tree, sessions } = JSON.parse(readFileSync(join(FIXTURE, 'served.json'), 'utf8'));
  const ensemble = await stoppedEnsemble(2);
  for (const { dataDir } of ensemble.members)
    cpSync(join(FIXTURE, 'version-2'), join(dataDir, 'version-2'), { recursive: true });
  const behind = ensemble.member(1);
  rmSync(join(behind.dataDir, 'version-2/log.25'));
  expect((await rookery('import', '--check', behind.configPath)).output).toContain(
    'would import: zxid 0x24, 24 nodes, 2 ephemerals',
  );
  expect(readdirSync(behind.dataDir).sort()).toEqual(['myid', 'version-2']);

  await ensemble.startAll();
  expect(await readTree(behind)).toEqual(tree);
  const [{ id, password }] = sessions;
  const holder = await behind.connect({ sessionId: BigInt(id), password: Buffer.from(password, 'hex') });
  const { path } = await holder.call(requests.create('/gz/queue/n-', '', { mode: CreateMode.PersistentSequential }));
  expect(path).toBe('/gz/queue/n-0000000003');
  const createInQuota = async (name: string) => (await holder.send(requests.create(`/last/${name}`))).code;
  expect([await createInQuota('twelfth'), await createInQuota('more')]).toEqual([Code.Ok, Code.QuotaExceeded]);
  await holder.close();
  expect(await readTree(behind)).not.toHaveProperty(['/gz/lock']);
});

test("only a start that has something of ZooKeeper's to look at loads the importer", async () => {
  // With this, Node names each module that it loads.
  const ensemble = await Ensemble.create({ size: 1, env: { NODE_DEBUG: 'esm' } });
  onTestFinished(() => ensemble.stop());
  const member = ensemble.member(1);
  const startLoadsImporter = async () => {
    const from = member.log().length;
    await ensemble.startAll();
    await member.kill();
    return member.log().includes('/offline/', from);
  };
  const drop = (name: string) => rmSync(join(member.dataDir, name), { recursive: true });

  expect(await startLoadsImporter()).toBe(false);
  drop('rookery');
  cpSync(join(FIXTURE, 'version-2'), join(member.dataDir, 'version-2'), { recursive: true });
  expect(await startLoadsImporter()).toBe(true);
  drop('version-2');
  expect(await startLoadsImporter()).toBe(false);
  drop('rookery');
  member.start();
  await member.exited;
  expect(member.log()).toContain('shows that Rookery ran here, and its data is gone');
});

test('a backup founds a new ensemble with the same tree, later zxids and none of the sessions', async () => {
  const source = await ensembleForTest({ size: 1, jvmFlags: [SUPER_FLAG] });
  const member = source.member(1);
  const client = await member.connect({ timeoutMs: 40_000 });
  await client.call(requests.create('/locks'));
  await client.call(requests.create('/locks/held', '', { mode: CreateMode.Ephemeral }));
  for (const name of ['/a', '/b', '/c'])
    await client.call(requests.create(name, 'hush'.repeat(name === '/a' ? 100_000 : 250_000)));
  const { '/locks': _locks, '/locks/held': _held, ...lasting } = await readTree(member);

  const folder = folderForTest();
  const file = join(folder, 'backup');
  expect(await rookery('backup', file, '--server', member.address)).toMatchObject(failure('super user'));
  expect(readdirSync(folder)).toEqual([]);
  expect(await rookery('backup', file, '--server', member.address, '--auth', `digest:${SUPER_USER}`)).toMatchObject({
    code: 0,
  });
  expect(statSync(file).mode & 0o777).toBe(0o600);
  const reader = await connect(member.address);
  const cursor = await reader.changes('/').started;
  await reader.close();
  await client.call(requests.create('/later'));
  expect(await rookery('inspect', member.configPath)).toMatchObject(failure('in use'));
  await member.kill();
  expect(await rookery('restore', file, member.configPath)).toMatchObject(failure('never overwrites'));

  const { output } = await rookery('inspect', '--txns', member.configPath);
  expect(output).toMatch(
    /^ballot: epoch 1.*\nsnapshot: at 0x1[^]* Create \/b 1000000\n[^]* Create \/later 0\n[^]*committed: /,
  );
  expect(output).not.toContain('hush');
  const offline = await rookery('backup', join(folder, 'offline'), '--from', member.configPath);
  expect(offline.output).toContain(`${Object.keys(lasting).length + 4} nodes`);

  const state = join(member.dataDir, 'rookery/state');
  const snapshot = join(
    state,
    readdirSync(state).find((name) => name.startsWith('snapshot'))!,
  );
  writeFileSync(snapshot, 'garbled');
  expect(await rookery('inspect', member.configPath)).toMatchObject(failure(`DAMAGED: ${snapshot}`));

  const target = await stoppedEnsemble(2);
  const damaged = readFileSync(file);
  damaged[damaged.length >> 1]! ^= 1;
  writeFileSync(`${file}.damaged`, damaged);
  expect(await rookery('restore', `${file}.damaged`, target.member(1).configPath)).toMatchObject(
    failure('backup.damaged is not a sound backup'),
  );
  expect((await rookery('restore', file, target.member(1).configPath)).output).toMatch(/above epoch 1000\d\n/);
  expect(await rookery('restore', file, target.member(2).configPath, '--epoch', '50000')).toMatchObject({ code: 0 });
  await target.startAll();
  const fresh = await target.member(1).connect();
  await until('the lock to go', async () => (await fresh.send(requests.exists('/locks/held'))).code === Code.NoNode);
  expect(epochOf(fresh.lastZxid)).toBeGreaterThan(50_000);
  expect(String((await fresh.call(requests.getData('/zookeeper/config'))).data)).toContain(
    `:${target.member(2).peerPort}:`,
  );
  expect(await readTree(target.member(2))).toEqual({ ...lasting, '/locks': expect.anything() });
  const zk = await connect(target.connectString);
  onTestFinished(() => zk.close({ keepSession: true }));
  const feed = zk.changes('/', { after: `${client.lastZxid}-0` });
  await expect(feed[Symbol.asyncIterator]().next()).rejects.toMatchObject({ code: 'HISTORY_COMPACTED' });
  // The old key would still open this ticket, whatever place in the new history it came with.
  const moved = zk.changes('/', { after: `${fresh.lastZxid}-0.${cursor.split('.')[1]}` });
  await expect(moved.next()).rejects.toMatchObject({ code: 'HISTORY_COMPACTED' });
  expect((await client.resume(target.member(1).port)).session.timeoutMs).toBe(0);
}, 120_000);
