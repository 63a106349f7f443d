import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ensemble, requests as zk, until } from '@rookery/harness';
import { Code, CreateMode, Op } from '@rookery/protocol';
import { expect, onTestFinished, test } from 'vitest';
import { dumpTree } from './support/dump.js';
import { rookery } from './support/tree.js';

// A data folder that format 1 wrote, and what it served. Never write it anew: every later version must open this one.
// Its snapshot and the log after it each hold a session, ACLs, every kind of node, a quota and a remembered outcome.
const FIXTURE = join(import.meta.dirname, 'fixtures/format-1');
const served = JSON.parse(readFileSync(join(FIXTURE, 'served.json'), 'utf8'));

function firstWriteAgain(root) {
  const create = zk.create(`${root}/s-`, '', { mode: CreateMode.PersistentSequential });
  return zk.raw(
    Op.Once,
    (out) => create.write(out.long(1).long(0).int(create.op)),
    (reply) => create.read(reply).path,
  );
}

test('a data folder of format 1 opens whole', async () => {
  const ensemble = await Ensemble.create({ size: 1, settings: { 'server.1': '127.0.0.1:2888:3888' } });
  onTestFinished(() => ensemble.stop());
  const member = ensemble.member(1);
  cpSync(join(FIXTURE, 'data'), member.dataDir, { recursive: true });
  await ensemble.startAll();

  const ann = await member.connect();
  await ann.call(zk.auth('digest', 'ann:secret'));
  expect(await dumpTree(ann)).toEqual(served.nodes);
  await until('a snapshot in the log', () => /"snapshotZxid":"0x[1-9]/.test(member.log()));

  expect(served.sessions).toHaveLength(2);
  for (const { root, id, password } of served.sessions) {
    const client = await member.connect({ sessionId: BigInt(id), password: Buffer.from(password, 'hex') });
    expect(await client.call(zk.getEphemerals('/'))).toEqual([`${root}/owned`]);
    expect((await client.send(zk.getData(`${root}/private`))).code).toBe(Code.NoAuth);
    expect(await client.call(firstWriteAgain(root))).toBe(`${root}/s-0000000007`);
    expect((await client.call(zk.create(`${root}/s-`, '', { mode: CreateMode.PersistentSequential }))).path).toBe(
      `${root}/s-0000000008`,
    );
    await client.call(zk.remove(`${root}/box/item`));
    await until(
      'the container to be reaped',
      async () => (await client.send(zk.exists(`${root}/box`))).code === Code.NoNode,
    );
  }
});

// Release 0.1.0 wrote this backup from the folder above.
test('a backup of format 1 is restored whole', async () => {
  const ensemble = await Ensemble.create({ size: 1 });
  onTestFinished(() => ensemble.stop());
  const member = ensemble.member(1);
  expect(await rookery('restore', join(FIXTURE, 'backup'), member.configPath)).toMatchObject({
    code: 0,
    output: expect.stringContaining('28 nodes, 2 ephemerals, 2 sessions'),
  });
  await ensemble.startAll();

  const ann = await member.connect();
  await ann.call(zk.auth('digest', 'ann:secret'));
  const roots = served.sessions.map(({ root }) => root);
  const owned = roots.map((root) => `${root}/owned`);
  for (const path of owned) {
    await until('the old sessions to expire', async () => (await ann.send(zk.exists(path))).code === Code.NoNode);
  }
  // Removing the ephemerals changes their parents' Stats and the quotas' counts, and the new ensemble has its own members.
  const counts = roots.map((root) => `/zookeeper/quota${root}/zookeeper_stats`);
  const changed = [...roots, ...owned, ...counts, '/zookeeper/config'];
  const lasting = (nodes) => nodes.filter(({ path }) => !changed.includes(path));
  expect(lasting(await dumpTree(ann))).toEqual(lasting(served.nodes));
});
