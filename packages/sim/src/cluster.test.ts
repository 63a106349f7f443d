import { requests } from '@rookery/harness';
import { Code, CreateMode, OPEN_ACL } from '@rookery/protocol';
import { expect, test } from 'vitest';
import { SimCluster } from './cluster.js';

const job = requests.create('/jobs/j-', '', { mode: CreateMode.PersistentSequential });

test('a write caught by a leader crash takes effect once', () => {
  const cluster = SimCluster.start({ voters: 3, seed: 41, nodes: ['/jobs'] });
  const write = cluster.connect(cluster.follower()).send(job);
  cluster.runUntil(() => cluster.leader().hasLogged('/jobs/j-'));
  cluster.crash(cluster.leader());
  cluster.settle();
  expect(write.reply?.code).toBe(Code.Ok);
  expect(cluster.agreedChildren('/jobs')).toEqual(['j-0000000000']);
});

test("the shipped client's write whose reply is lost gets its first outcome from another member", () => {
  const cluster = SimCluster.start({ nodes: ['/jobs'] });
  const client = cluster.newShippedClient();
  cluster.runUntil(() => client.isConnected);
  const { member } = client.connection;
  cluster.route(member, client).cut();
  const mode = CreateMode.PersistentSequential;
  const write = client.submit({ kind: 'create', path: '/jobs/j-', data: '', mode, acl: OPEN_ACL });
  cluster.runUntil(() => !write.isPending);
  expect([write.timesSent, client.connection.member === member]).toEqual([2, false]);
  expect(write.reply?.value).toMatchObject({ path: '/jobs/j-0000000000' });
  expect(cluster.agreedChildren('/jobs')).toEqual(['j-0000000000']);
});

test('a disk operation that began while the disk was slow can be hurried', () => {
  const cluster = SimCluster.start({ voters: 1, nodes: ['/jobs'] });
  const member = cluster.leader();
  const client = cluster.connect(member);
  member.disk.delayMs = 60_000;
  const write = client.send(job);
  cluster.runUntil(() => member.process!.storage.isDoing('write'));
  member.disk.delayMs = 2;
  member.process!.storage.hurry();
  cluster.run(100);
  expect(write.reply?.code).toBe(Code.Ok);
});

test.each([
  ['kept', ['j-0000000000']],
  ['dropped', []],
] as const)('an unsynced write can be %s', (unsynced, children) => {
  const cluster = SimCluster.start({ voters: 1, nodes: ['/jobs'] });
  const member = cluster.leader();
  cluster.connect(member).send(job);
  cluster.runUntil(() => member.process!.storage.isDoing('write'));
  cluster.powerCut(member, unsynced);
  cluster.restart(member);
  cluster.settle();
  expect(cluster.agreedChildren('/jobs')).toEqual(children);
});

test('a wiped member rejoins', () => {
  const cluster = SimCluster.start({ voters: 5, nodes: ['/jobs'], snapshotAfterBytes: 1 });
  const member = cluster.follower();
  cluster.wipe(member);
  cluster.restart(member);
  cluster.settle();
  expect(cluster.agreedChildren('/')).toEqual(['jobs', 'zookeeper']);
});
