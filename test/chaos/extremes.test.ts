import { setTimeout as sleep } from 'node:timers/promises';
import { type Member, requests } from '@rookery/harness';
import { AddWatchMode, EventType, Perm } from '@rookery/protocol';
import { extensions } from '@rookery/sim';
import { expect, test } from 'vitest';
import { ensembleForTest } from '../support/ensemble.js';
import { times } from '../support/simulated.js';

test('a path 10,000 levels deep is created, watched, snapshotted, reloaded and deleted', async () => {
  const levels = 10_000;
  const deepest = '/d'.repeat(levels);
  const ensemble = await ensembleForTest({ size: 1 });
  const member = ensemble.member(1);
  let client = await member.connect();
  for (let level = 1; level <= levels; level += 40) {
    await client.call(requests.multi(times(40, (i) => requests.create('/d'.repeat(level + i)))));
  }
  const { zxid } = await client.send(requests.exists(deepest));
  const isInSnapshot = () =>
    [...member.log().matchAll(/"(0x\w+)","msg":"wrote a snapshot"/g)].some(([, at]) => Number(at) >= zxid);
  while (!isInSnapshot()) await client.call(requests.setData('/d', Buffer.alloc(1_000_000)));
  await member.restart();
  await ensemble.waitServing(120_000);

  client = await member.connect();
  expect(await client.call(requests.getAllChildrenNumber('/d'))).toBe(levels - 1);
  await client.call(requests.addWatch('/d', AddWatchMode.PersistentRecursive));
  await client.call(requests.setData(deepest, 'x'));
  await client.call(requests.removeWatches('/d', 5));
  await client.call(requests.exists(deepest, true));
  let deleted = 0;
  for (let done = false; !done;) {
    const step = await client.call(extensions.deleteRecursive('/d'));
    done = step.done;
    deleted += step.deleted;
  }
  expect(deleted).toBe(levels);
  expect(client.events).toMatchObject(
    [EventType.DataChanged, EventType.Deleted].map((type) => ({ type, path: deepest })),
  );
  expect(await client.call(requests.getChildren('/'))).toEqual(['zookeeper']);
});

test('floods of light and of costly requests at the leader cause no election, and cost no session', async () => {
  const ensemble = await ensembleForTest();
  const leader = await ensemble.leader();
  const setup = await leader.connect();
  const undeletable = { acl: [{ perms: Perm.Read | Perm.Create, scheme: 'world', id: 'anyone' }] };
  await setup.call(requests.create('/big'));
  await setup.call(requests.multi(times(9000, (i) => requests.create(`/big/${i}`))));
  await setup.call(requests.multi([requests.create('/big/z', '', undeletable), requests.create('/big/z/z')]));
  const bystanders = await Promise.all(ensemble.members.map((member) => member.connect({ timeoutMs: 4000 })));
  const elections = (member: Member) => member.log().match(/"msg":"(leading|following|no leader)"/g)!.length;
  const before = ensemble.members.map(elections);

  const hugeRead = { ...requests.multiRead(times(200, () => requests.getChildren('/big'))), read() {} };
  const bursts = [
    times(50_000, () => requests.getData('/big')),
    times(20_000, () => requests.setData('/big', 'x')),
    times(50, () => extensions.deleteRecursive('/big')),
    ...times(10, () => [requests.sync('/'), hugeRead]),
  ];
  let left = bursts.length;
  const floods = bursts.map(async (burst) => {
    const client = await leader.connect({ timeoutMs: 40_000 });
    await Promise.all(burst.map((request) => client.send(request))).finally(() => left--);
  });
  const pings = bystanders.map(async (client) => {
    while (left > 0) await Promise.all([client.call(requests.ping()), sleep(100)]);
    await client.call(requests.sync('/'));
  });
  await Promise.all([...floods, ...pings]);
  expect(ensemble.members.map(elections)).toEqual(before);
});
