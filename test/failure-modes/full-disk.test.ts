import { requests as zk } from '@rookery/harness';
import { Code } from '@rookery/protocol';
import { SimCluster } from '@rookery/sim';
import { SnapshotCapture, snapshotBytesOf } from '@rookery/state';
import { expect, test } from 'vitest';

const VALUE = Buffer.alloc(10_000);

function withDisks(...capacities) {
  const cluster = SimCluster.start();
  for (const [index, member] of cluster.members.entries()) member.disk.capacityBytes = capacities[index];
  cluster.run(500);
  return { cluster, client: cluster.connect(cluster.member(3)) };
}

/** Sends them all at once, so that most are checked against writes that are not applied yet. */
function fill(cluster, client, prefix, count = 100) {
  const calls = Array.from({ length: count }, (_, i) => client.send(zk.create(`${prefix}${i}`, VALUE)));
  cluster.runUntil(() => calls.every(({ reply }) => reply));
  return calls.filter(({ reply }) => reply.code === Code.Ok).length;
}

test('a tree that fills the disks refuses growth, and serves everything else', () => {
  const { cluster, client } = withDisks(105_000, 105_000, 105_000);
  const codeOf = (request) => client.ask(request).code;
  expect(fill(cluster, client, '/n')).toBe(10);
  expect(codeOf(zk.create('/more', VALUE))).toBe(Code.QuotaExceeded);
  expect(codeOf(zk.setData('/n0', Buffer.alloc(20_000)))).toBe(Code.QuotaExceeded);
  cluster.run(100);
  expect(cluster.leader().logged.map(({ message }) => message)).toContainEqual(
    expect.stringMatching(/^refused writes/),
  );

  for (const member of cluster.members) member.disk.capacityBytes = 50_000;
  cluster.run(500);
  expect(codeOf(zk.setData('/n0', VALUE))).toBe(Code.Ok);
  expect(codeOf(zk.getData('/n0'))).toBe(Code.Ok);
  expect(cluster.connect(cluster.member(1)).state).toBe('connected');
  client.ask(zk.multi([zk.remove('/n0'), zk.create('/m0', VALUE)]));
  expect(codeOf(zk.exists('/m0'))).toBe(Code.Ok);

  for (let i = 1; i < 8; i++) expect(codeOf(zk.remove(`/n${i}`))).toBe(Code.Ok);
  expect(fill(cluster, client, '/again')).toBe(1);
});

test('one small disk limits nobody, until the quorum needs it', () => {
  const { cluster, client } = withDisks(50_000, 10_000_000, 10_000_000);
  expect(fill(cluster, client, '/n')).toBe(100);
  cluster.crash(cluster.member(2));
  cluster.settle();
  cluster.run(500);
  expect(fill(cluster, client, '/m')).toBe(0);
});

test.each([0, 100, 10_000])('with values of %i bytes, a snapshot is a little smaller than its estimate', (bytes) => {
  const cluster = SimCluster.start({ voters: 1 });
  const client = cluster.connect(cluster.leader());
  for (let i = 0; i < 1000; i++) client.send(zk.create(`/node-${i}`, Buffer.alloc(bytes)));
  client.ask(zk.sync('/'));
  const { state } = cluster.leader().replica;
  const capture = new SnapshotCapture(state);
  let written = 0;
  for (let chunk; (chunk = capture.next());) written += chunk.length;
  expect(written / snapshotBytesOf(state.tree)).toSatisfy((share: number) => share > 0.85 && share <= 1);
});

test('a leader whose log reads hang hands over, so that a member that is behind catches up', () => {
  const cluster = SimCluster.start({ logCacheBytes: 1 });
  const [leader, behind] = [cluster.leader(), cluster.follower()];
  cluster.crash(behind);
  fill(cluster, cluster.connect(leader), '/n', 3);
  leader.disk.hang('read');
  cluster.restart(behind);
  cluster.runUntil(() => behind.isReady, 10_000);
  expect(cluster.leader()).not.toBe(leader);
});
