import { requests } from '@rookery/harness';
import { Code } from '@rookery/protocol';
import { SimCluster } from '@rookery/sim';
import { expect, test } from 'vitest';
import { must, times } from '../support/simulated.js';

const MIB = 2 ** 20;
const LARGE = Buffer.alloc(MIB - 100);

/** A standalone server with many clients, and the most that it ever held for them. */
function crowded(count: number, value = LARGE) {
  const cluster = SimCluster.start({ voters: 1, nodes: ['/n'] });
  const member = cluster.leader();
  const crowd = times(count, () => cluster.connect(member, { timeoutMs: 40_000 }));
  const connections = member.process.connections;
  const other = cluster.connect(member, { timeoutMs: 40_000 });
  must(other, requests.setData('/n', value));
  const heldMib = () => connections.reduce((sum, { output }) => sum + output.unsentBytes, 0) / MIB;
  const seen = { peakMib: 0 };
  cluster.world.observers.push({ stepped: () => void (seen.peakMib = Math.max(seen.peakMib, heldMib())) });
  return { cluster, member, crowd, connections, other, heldMib, seen };
}

test('clients that never read are held to one budget and dropped, while one that reads is served', () => {
  const { cluster, member, crowd, other, heldMib, seen } = crowded(100);
  for (const client of crowd) {
    cluster.route(member, client).cut();
    times(20, () => [client.send(requests.sync('/')), client.send(requests.getData('/n'))]);
    cluster.run(2);
  }
  expect(heldMib()).toBeGreaterThanOrEqual(64);
  const askedAt = cluster.now;
  must(other, requests.sync('/'));
  must(other, requests.getChildren('/'));
  must(other, requests.getData('/'));
  expect(cluster.now - askedAt).toBeLessThan(100);
  expect(must(other, requests.getData('/n')).data).toHaveLength(LARGE.length);
  cluster.run(5000);
  expect(seen.peakMib).toBeLessThan(100);
  expect(heldMib()).toBeLessThan(64);
});

test('a herd that asks for more than the budget at once, and reads it, is served in turns and loses nobody', () => {
  const { cluster, member, crowd, connections, seen } = crowded(150);
  for (const client of crowd) cluster.route(member, client).cut();
  const calls = crowd.map((client) => client.send(requests.getData('/n')));
  cluster.run(500);
  cluster.heal();
  cluster.runUntil(() => calls.every(({ reply }) => reply?.code === Code.Ok));
  expect(seen.peakMib).toSatisfy((size) => size >= 64 && size < 66);
  expect(connections.filter(({ isClosed }) => isClosed)).toEqual([]);
});

test('a client that pauses is not dropped while the member has room', () => {
  const { cluster, member, crowd } = crowded(1);
  cluster.route(member, crowd[0]).cut();
  const calls = times(5, () => crowd[0].send(requests.getData('/n')));
  cluster.run(5000);
  cluster.heal();
  cluster.runUntil(() => calls.every(({ reply }) => reply?.code === Code.Ok));
});

test('replies that swell after their requests were taken are bounded for all connections together', () => {
  const { cluster, member, crowd, other, seen } = crowded(12, Buffer.alloc(0));
  member.disk.hang('write');
  other.send(requests.setData('/n', LARGE));
  cluster.run(10);
  for (const client of crowd) {
    cluster.route(member, client).cut();
    times(60, () => [client.send(requests.sync('/')), client.send(requests.getData('/n'))]);
  }
  cluster.run(10);
  member.disk.mend();
  cluster.run(100);
  expect(seen.peakMib).toSatisfy((size) => size > 200 && size < 290);
});
