import { requests } from '@rookery/harness';
import { expect, test } from 'vitest';
import { SimCluster } from './cluster.js';

const SESSIONS = 30;

function withClientOnEachFollower() {
  const cluster = SimCluster.start({ voters: 3, nodes: ['/n'], heartbeatMs: 1000, electionTimeoutMs: 10_000 });
  const [busy, other] = cluster.followers();
  const bystander = cluster.connect(other);
  cluster.settle();
  const logWrites = new Map([busy, other].map((member) => [member, 0]));
  cluster.world.observers.push({
    noted: (member, what) => what === 'write' && logWrites.set(member, logWrites.get(member) + 1),
  });
  const clients = Array.from({ length: SESSIONS }, () => cluster.connect(busy));
  return { cluster, busy, other, bystander, clients, logWrites };
}

test('a follower logs the sessions opened on another in a few writes, and misses none', () => {
  const { cluster, busy, other, logWrites } = withClientOnEachFollower();
  cluster.settle();
  expect(logWrites.get(busy)).toBeGreaterThanOrEqual(SESSIONS);
  expect(logWrites.get(other)).toBeLessThan(SESSIONS / 3);
  expect(other.replica.state.digest).toBe(busy.replica.state.digest);
});

test('its rest ends at once for a write, which its clients may be watching for', () => {
  const { cluster, bystander, clients, busy } = withClientOnEachFollower();
  bystander.ask(requests.getData('/n', true));
  cluster.connect(busy);
  clients[0].send(requests.setData('/n', 'new'));
  cluster.runUntil(() => bystander.events.length > 0, 30);
  expect(bystander.events).toMatchObject([{ path: '/n' }]);
});
