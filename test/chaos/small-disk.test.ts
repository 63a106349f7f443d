import { randomBytes } from 'node:crypto';
import { appendFileSync, cpSync, readdirSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { canMakeNamespaces, Ensemble, type Member, Network, requests, until } from '@rookery/harness';
import { Code } from '@rookery/protocol';
import { expect, onTestFinished, test as anyTest } from 'vitest';

const test = anyTest.skipIf(!canMakeNamespaces());
const MIB = 2 ** 20;
const VALUE = randomBytes(100_000);

/** Members that are not yet started, all in one namespace. `mount` puts a tmpfs under a folder. */
async function stage(size: number) {
  const network = await Network.create(1);
  onTestFinished(() => network.remove());
  const host = network.host(1);
  const ensemble = await Ensemble.create({
    size,
    host: () => network.address(1),
    wrapper: () => host.wrapper,
    env: { ROOKERY_PEER_SECRET: randomBytes(32).toString('hex') },
  });
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail') console.error(ensemble.logs());
    await ensemble.stop();
  });
  const mount = (path: string, mebibytes: number) => host.mountTmpfs(path, mebibytes * MIB);
  const share = (mebibytes: number) => {
    const shared = join(ensemble.folder, 'shared');
    const disk = mount(shared, mebibytes);
    for (const member of ensemble.members) {
      cpSync(member.dataDir, join(disk, `${member.id}`), { recursive: true });
      member.settings.dataDir = join(shared, `${member.id}`);
    }
  };
  return {
    ensemble,
    host,
    mount,
    share,
    mountFor: (member: Member, mebibytes: number) => mount(join(member.dataDir, 'rookery'), mebibytes),
  };
}

/** Writers use the leader, since a follower that falls behind so short a log takes a snapshot and drops its clients. */
const leaderOf = async (ensemble: Ensemble) => (ensemble.members.length === 1 ? ensemble.member(1) : ensemble.leader());

/** Rewrites one node with `inFlight` requests always waiting, until `mebibytes` have been written. */
async function rewrite(member: Member, mebibytes: number, inFlight = 50) {
  const client = await member.connect({ timeoutMs: 40_000 });
  await client.send(requests.create('/node'));
  let left = Math.ceil((mebibytes * MIB) / VALUE.length);
  const write = async () => {
    while (left-- > 0) await client.call(requests.setData('/node', VALUE));
  };
  await Promise.all(Array.from({ length: inFlight }, write));
  await client.close();
}

async function versionAt(member: Member) {
  const client = await member.connect();
  await client.call(requests.sync('/'));
  const { data, stat } = await client.call(requests.getData('/node'));
  expect(VALUE.equals(data!)).toBe(true);
  return stat.version;
}

async function expectRestartsWhole(ensemble: Ensemble) {
  const version = await versionAt(ensemble.member(1));
  expect(ensemble.members.filter(({ running }) => !running)).toEqual([]);
  await ensemble.killAll();
  await ensemble.startAll();
  for (const member of ensemble.members) expect(await versionAt(member)).toBe(version);
}

const freeOn = (disk: string) => statfsSync(disk).bavail * statfsSync(disk).bsize;
const fill = (disk: string) =>
  expect(() => appendFileSync(join(disk, 'ballast'), Buffer.alloc(freeOn(disk) + MIB))).toThrow(/ENOSPC/);

test.each([
  [1, 200, 1],
  [1, 64, 1000],
  [1, 16, 50],
  [3, 64, 200],
])('%i members on %i MiB each outlast rewrites, %i at a time', async (size, mebibytes, inFlight) => {
  const { ensemble, mountFor } = await stage(size);
  for (const member of ensemble.members) mountFor(member, mebibytes);
  await ensemble.startAll();
  const leader = await leaderOf(ensemble);
  await rewrite(leader, 600, inFlight);
  expect(leader.log().match(/space is short/g)).toHaveLength(1);
  await expectRestartsWhole(ensemble);
});

test('a member with small dataDir and dataLogDir outlasts rewrites', async () => {
  const { ensemble, mount, mountFor } = await stage(1);
  const member = ensemble.member(1);
  mountFor(member, 8);
  mount((member.settings.dataLogDir = join(ensemble.folder, 'txlog')), 32);
  await ensemble.startAll();
  await rewrite(member, 400);
  await expectRestartsWhole(ensemble);
});

test.each([200, 64])('three members that share %i MiB outlast rewrites', async (mebibytes) => {
  const { ensemble, share } = await stage(3);
  share(mebibytes);
  await ensemble.startAll();
  await rewrite(await leaderOf(ensemble), 500);
  await expectRestartsWhole(ensemble);
});

test('a member outlasts rewrites while another program takes most of its disk', async () => {
  const { ensemble, mountFor } = await stage(1);
  const disk = mountFor(ensemble.member(1), 200);
  await ensemble.startAll();
  for (let step = 0; step < 6; step++) {
    await rewrite(ensemble.member(1), 100);
    appendFileSync(join(disk, 'ballast'), Buffer.alloc(Math.min(30 * MIB, freeOn(disk) * 0.9)));
  }
  await rewrite(ensemble.member(1), 100);
  await expectRestartsWhole(ensemble);
});

test("a tree near the disk's capacity is rewritten, and reaches a follower that was away", async () => {
  const { ensemble, mountFor } = await stage(3);
  for (const member of ensemble.members) mountFor(member, 64);
  await ensemble.startAll();
  const leader = await ensemble.leader();
  const away = ensemble.members.find((member) => member !== leader)!;
  const client = await leader.connect({ timeoutMs: 40_000 });
  for (let n = 0; n < 170; n++) await client.call(requests.create(`/n${n}`, VALUE));
  await rewrite(leader, 100);
  await away.kill();
  await rewrite(leader, 100);
  away.start();
  await until('the snapshot', () => away.log().includes("installed the leader's snapshot"));
  await ensemble.waitServing();
  await rewrite(leader, 100);
  await expectRestartsWhole(ensemble);
});

/** Release 0.1.0 kept all history whatever the disk had, so this writes on a large disk and moves to a full one. */
test.each([
  ['history', 150],
  ['a log that no snapshot covers', 60],
])('a member restarts on a disk that is full to the brim with %s', async (_, mebibytes) => {
  const { ensemble, mount } = await stage(1);
  const member = ensemble.member(1);
  await ensemble.startAll();
  await rewrite(member, mebibytes);
  const version = await versionAt(member);
  await member.kill();
  const small = join(ensemble.folder, 'small');
  const disk = mount(small, mebibytes + 40);
  cpSync(member.dataDir, disk, { recursive: true });
  member.settings.dataDir = small;
  // The write that met the full disk is left torn, in a segment of its own if it was the first there.
  const log = join(disk, 'rookery/log');
  const spare = join(log, readdirSync(log).sort().at(-1)!);
  writeFileSync(
    join(
      spare,
      readdirSync(spare).find((name) => name.endsWith('.log'))!,
    ),
    VALUE.subarray(0, 60_000),
  );
  fill(disk);
  await ensemble.startAll();
  expect(await versionAt(member)).toBe(version);
  await rewrite(member, 200);
  await expectRestartsWhole(ensemble);
});

test.each([
  ['each have 64 MiB', 64, false],
  ['share 200 MiB', 200, true],
])('members that %s go on with rewrites and deletes once the tree may grow no more', async (_, mebibytes, isShared) => {
  const { ensemble, mountFor, share } = await stage(3);
  if (isShared) share(mebibytes);
  else for (const member of ensemble.members) mountFor(member, mebibytes);
  await ensemble.startAll();
  const leader = await ensemble.leader();
  await rewrite(leader, 1);
  const client = await leader.connect({ timeoutMs: 40_000 });
  let count = 0;
  while ((await client.send(requests.create(`/n${count}`, VALUE))).code === Code.Ok) count++;
  expect(count * VALUE.length).toBeGreaterThan(10 * MIB);
  await rewrite(leader, 300);
  while (count > 0) await client.call(requests.remove(`/n${--count}`));
  await rewrite(leader, 100);
  await expectRestartsWhole(ensemble);
});

test.each(['is empty', 'holds data'])('a read-only dataDir that %s is reported as read-only', async (content) => {
  const { ensemble, host, mount } = await stage(1);
  const member = ensemble.member(1);
  const folder = (member.settings.dataDir = join(ensemble.folder, 'small'));
  cpSync(member.dataDir, mount(folder, 16), { recursive: true });
  if (content === 'holds data') await ensemble.startAll().then(() => member.kill());
  host.run(['mount', '-o', 'remount,ro', folder]);
  member.start();
  await member.exited;
  expect(member.log()).toMatch(/cannot be used \(.*read-only file system/i);
});

test.each([[[400, 400, 16]], [[32, 32, 32]]])(
  'members on disks of %j MiB all keep up with a deep pipeline',
  async (sizes) => {
    const { ensemble, mountFor } = await stage(3);
    for (const [index, member] of ensemble.members.entries()) mountFor(member, sizes[index]);
    await ensemble.startAll();
    await rewrite(await ensemble.leader(), 200, 200);
    for (const member of ensemble.members) {
      const versionOn = async () => (await (await member.connect()).call(requests.exists('/node'))).version;
      await until(`member ${member.id} to catch up`, async () => (await versionOn().catch(() => 0)) >= 2098);
    }
  },
);
