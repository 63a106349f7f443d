import { cpSync, existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Member, requests, until, type WireClient } from '@rookery/harness';
import { readImport, survey } from '@rookery/offline';
import { Code, CreateMode, epochOf, hex, MAX_TTL_MS, Perm } from '@rookery/protocol';
import { expect, test } from 'vitest';
import { ensembleForTest } from '../support/ensemble.js';
import { Program } from '../support/program.js';
import { readTree, rookery, SUPER_FLAG } from '../support/tree.js';

const { create, create2, multi, remove, setAcl, setData } = requests;
const LONG = { timeoutMs: 200_000 };
const OPTIONS = { kind: 'apache', jvmFlags: [SUPER_FLAG], settings: { maxSessionTimeout: LONG.timeoutMs } } as const;
const SILENT = { info() {}, warn() {}, error() {} };
const EPHEMERAL = { mode: CreateMode.Ephemeral };
const SEQUENTIAL = { mode: CreateMode.PersistentSequential };

const HOLD_LOCK = `
import sys
from kazoo.client import KazooClient
zk = KazooClient(sys.argv[1], timeout=120)
zk.start(60)
lock = zk.Lock('/lock', 'me')
lock.acquire()
print('holding', hex(zk.client_id[0]))
input()
holders = zk.retry(lock.contenders)
print('still', hex(zk.client_id[0]), holders, zk.Lock('/lock', 'other').acquire(blocking=False))
`;

/** One of every kind of node and txn. Returns the session that owns `root/lock`. */
async function writeEveryKind(member: Member, root: string) {
  const [client, leaver] = [await member.connect(LONG), await member.connect()];
  const acl = [{ perms: Perm.Read | Perm.Admin, scheme: 'ip', id: '127.0.0.0/8' }];
  for (const request of [
    create(root, null),
    create2(`${root}/text`, 'one'),
    setData(`${root}/text`, 'two'),
    create(`${root}/guarded`, Buffer.from([0, 0x42, 255]), {
      acl: [...acl, { perms: Perm.All, scheme: 'digest', id: root + ':x' }],
    }),
    setAcl(`${root}/text`, acl),
    create(`${root}/lock`, '', EPHEMERAL),
    create(`${root}/ttl`, '', { mode: CreateMode.Ttl, ttlMs: MAX_TTL_MS }),
    create(`${root}/box`, '', { mode: CreateMode.Container }),
    create(`${root}/box/item`),
    create(`${root}/queue`),
    multi([1, 2, 3].map(() => create(`${root}/queue/n-`, '', SEQUENTIAL))),
    multi([requests.check(root), remove(`${root}/queue/n-0000000001`)]),
    multi([create(`${root}/never`), remove(`${root}/missing`)]),
  ]) {
    await client.call(request as requests.Request);
  }
  expect((await client.send(create(root))).code).toBe(Code.NodeExists);
  await leaver.call(create(`${root}/left`, '', EPHEMERAL));
  await leaver.close();
  client.drop();
  return client;
}

/** Until its connection fails, it makes, changes and removes subtrees, so that snapshots catch them halfway. */
async function churn(client: WireClient, root: string, acknowledged: string[]) {
  await client.call(create(root));
  for (let round = 0; ; round++) {
    const at = `${root}/t${round % 3}`;
    const acl = [
      { perms: Perm.All, scheme: 'world', id: 'anyone' },
      { perms: Perm.Read, scheme: 'digest', id: `${root}${round}:x` },
    ];
    const steps = [
      multi([remove(`${at}/a/b`), remove(`${at}/a`), remove(at)]),
      create(at, String(round), { acl }),
      create2(`${at}/a`),
      create(`${at}/a/b`, '', EPHEMERAL),
      setData(`${at}/a`, String(round)),
    ];
    const sent = steps.map((step) => client.send(step as requests.Request));
    const [{ path }] = await Promise.all([client.call(create(`${root}/n-`, 'x'.repeat(200), SEQUENTIAL)), ...sent]);
    acknowledged.push(path);
  }
}

test('every snapshot format and txn type gives the tree that ZooKeeper served', async () => {
  const ensemble = await ensembleForTest({ ...OPTIONS, size: 1, jvmFlags: [SUPER_FLAG, '-Dzookeeper.preAllocSize=1'] });
  const member = ensemble.member(1);
  const holders = [];
  for (const method of ['gz', 'snappy']) {
    holders.push(await writeEveryKind(member, `/${method}`));
    await ensemble.killAll();
    // ZooKeeper takes a snapshot when it starts.
    ensemble.switchTo('apache', [
      SUPER_FLAG,
      '-Dzookeeper.preAllocSize=1',
      `-Dzookeeper.snapshot.compression.method=${method}`,
    ]);
    await ensemble.startAll();
  }
  holders.push(await writeEveryKind(member, '/last'));
  const admin = await member.connect();
  await admin.call(create('/zookeeper/quota/last'));
  await admin.call(
    create('/zookeeper/quota/last/zookeeper_limits', 'count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=12'),
  );
  await admin.call(create('/zookeeper/quota/last/zookeeper_stats', 'count=0,bytes=0'));
  await admin.call(create('/last/counted', 'abc'));
  await admin.close();
  const tree = await readTree(member);
  await ensemble.killAll();

  if (process.env['WRITE_FIXTURE']) {
    const fixture = join(import.meta.dirname, '../fixtures/zookeeper-3.8');
    const sessions = holders.map(({ session }) => ({
      id: hex(session.sessionId),
      password: session.password.toString('hex'),
    }));
    rmSync(fixture, { recursive: true, force: true });
    cpSync(join(member.dataDir, 'version-2'), join(fixture, 'version-2'), { recursive: true });
    writeFileSync(join(fixture, 'served.json'), `${JSON.stringify({ sessions, tree })}\n`);
  }
  ensemble.switchTo('rookery');
  await ensemble.startAll();
  expect(await readTree(member)).toEqual(tree);
});

test('each snapshot taken under load, with the log after it, gives the tree that ZooKeeper served', async () => {
  const ensemble = await ensembleForTest({
    ...OPTIONS,
    size: 1,
    settings: { ...OPTIONS.settings, snapCount: 300, preAllocSize: 64 },
  });
  const member = ensemble.member(1);
  const acknowledged: string[] = [];
  const clients = await Promise.all(Array.from({ length: 16 }, () => member.connect(LONG)));
  const writers = clients.map((client, i) => churn(client, `/w${i}`, acknowledged).catch(() => {}));
  for (const [index, client] of clients.entries()) {
    await until('writes', () => acknowledged.length > 60 * (index + 1), 120_000);
    if (index % 2 === 0) await client.close();
  }
  for (const client of clients) client.drop();
  await Promise.all(writers);
  const tree = await readTree(member);
  await ensemble.killAll();

  const found = await survey({ dataDir: member.dataDir, dataLogDir: member.dataDir });
  const digests = new Set();
  for (const snapshot of found.snapshots.slice(0, -1)) {
    digests.add((await readImport({ ...found, snapshots: [snapshot] }, false, SILENT)).state!.digest);
  }
  expect(found.snapshots.length).toBeGreaterThan(10);
  expect(digests).toEqual(new Set([(await readImport(found, false, SILENT)).state!.digest]));
  ensemble.switchTo('rookery');
  await ensemble.startAll();
  expect(await readTree(member)).toEqual(tree);
});

test('an ensemble that is killed under load comes up with every acknowledged write and every session', async () => {
  const settings = { ...OPTIONS.settings, snapCount: 300, preAllocSize: 64 };
  const ensemble = await ensembleForTest({ ...OPTIONS, settings });
  const holder = await writeEveryKind(ensemble.member(1), '/kinds');
  const acknowledged: string[] = [];
  const load = async (name: string, members: readonly Member[], count: number) => {
    const clients = await Promise.all([0, 1, 2, 3, 4, 5].map((i) => members[i % members.length]!.connect(LONG)));
    const writers = clients.map((client, i) => churn(client, `/${name}${i}`, acknowledged).catch(() => {}));
    const goal = acknowledged.length + count;
    await until('writes', () => acknowledged.length >= goal, 120_000);
    return { clients, ended: Promise.all(writers) };
  };
  const first = await load('first', ensemble.members, 800);
  const laggard = await ensemble.leader();
  await laggard.kill();
  await first.ended;
  await ensemble.waitServing();
  const second = await load(
    'second',
    ensemble.members.filter(({ running }) => running),
    800,
  );
  await ensemble.killAll();
  await second.ended;

  // From its first snapshot, a survivor's log crosses an epoch, where only ZooKeeper's digest can show a missing file.
  const { dataDir, configPath } = ensemble.members.find((member) => member !== laggard)!;
  expect(await rookery('import', '--check', configPath)).toMatchObject({ code: 0 });
  const found = await survey({ dataDir, dataLogDir: dataDir });
  const whole = { ...found, snapshots: found.snapshots.slice(0, 1) };
  expect((await readImport(whole, true, SILENT)).txnCount).toBeGreaterThan(1600);
  const endsEpoch = found.logs.findLast(({ zxid }) => epochOf(zxid) < epochOf(found.logs.at(-1)!.zxid))!;
  const gapped = { ...whole, logs: found.logs.filter((log) => log !== endsEpoch) };
  await expect(readImport(gapped, true, SILENT)).rejects.toThrow(/missing/);

  ensemble.switchTo('rookery');
  await ensemble.startAll();
  const tree = await readTree(laggard);
  expect(acknowledged.filter((path) => !(path in tree))).toEqual([]);
  for (const member of ensemble.members) expect(await readTree(member)).toEqual(tree);
  for (const client of [holder, ...second.clients]) {
    const resumed = await client.resume(laggard.port);
    expect(resumed.session.sessionId).toBe(client.session.sessionId);
    const { stat } = await resumed.call(create2('/after-', '', SEQUENTIAL));
    expect(epochOf(stat!.czxid)).toBeGreaterThan(epochOf(client.lastZxid));
    resumed.drop();
  }
  expect(tree['/kinds/lock'].ephemeralOwner).toBe(hex(holder.session.sessionId));
});

test('a running kazoo client still holds its lock after the take-over', async () => {
  const ensemble = await ensembleForTest({ ...OPTIONS, size: 1 });
  const program = new Program('/usr/bin/python3', ['-u', '-c', HOLD_LOCK, ensemble.connectString]);
  const [, sessionId] = await program.sees(/holding (\w+)\n/);
  await ensemble.killAll();
  ensemble.switchTo('rookery');
  await ensemble.startAll();
  await program.answers('', new RegExp(`still ${sessionId} \\['me'\\] False\n`));
});

test('a running ZooKeeper is not imported, and one that ran again after the import is noticed', async () => {
  const ensemble = await ensembleForTest({ ...OPTIONS, size: 1 });
  const member = ensemble.member(1);
  await writeEveryKind(member, '/one');
  expect(await rookery('server', member.configPath)).toMatchObject({
    code: 1,
    output: expect.stringContaining('ZooKeeper may be running'),
  });
  expect(existsSync(join(member.dataDir, 'version-2.imported'))).toBe(false);

  for (const kind of ['rookery', 'apache'] as const) {
    await ensemble.killAll();
    ensemble.switchTo(kind);
    await ensemble.startAll();
    await writeEveryKind(member, `/${kind}`);
  }
  await ensemble.killAll();
  const { code, output } = await rookery('server', member.configPath);
  expect(code).toBe(1);
  expect(readdirSync(join(member.dataDir, 'version-2'))).toContain(
    /(log\.\w+) was written by ZooKeeper after the import/.exec(output)?.[1],
  );
});
