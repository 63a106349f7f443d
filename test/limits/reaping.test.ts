import { requests } from '@rookery/harness';
import { CreateMode } from '@rookery/protocol';
import { SimCluster } from '@rookery/sim';
import { expect, test, vi } from 'vitest';
import { must, times } from '../support/simulated.js';

const CONTAINER = { mode: CreateMode.Container };
const ttl = (ttlMs: number) => ({ mode: CreateMode.Ttl, ttlMs });

function served(options = {}) {
  const cluster = SimCluster.start({
    voters: 1,
    nodes: ['/n'],
    containerCheckIntervalMs: 100,
    ttlNodesEnabled: true,
    ...options,
  });
  const member = cluster.leader();
  const client = cluster.connect(member);
  const { tree } = member.replica.state;
  return { cluster, client, tree, left: () => must(client, requests.getChildren('/n')) };
}

test('containers and TTL nodes that are not due cost a sweep nothing', () => {
  const { cluster, client, tree, left } = served({ containerMaxNeverUsedMs: 86_400_000 });
  const creates = times(200, (i) => [
    requests.create(`/n/far${i}`, '', ttl(86_400_000)),
    requests.create(`/n/unused${i}`, '', CONTAINER),
    requests.create(`/n/full${i}`, '', i % 2 === 0 ? CONTAINER : ttl(1)),
    requests.create(`/n/full${i}/child`),
  ]);
  must(client, requests.multi(creates.flat()));
  const looks = [vi.spyOn(tree, 'childCount'), vi.spyOn(tree.paths, 'path'), vi.spyOn(tree.lifetimes, 'get')];
  cluster.run(1000);
  for (const look of looks) expect(look).not.toHaveBeenCalled();
  expect(left()).toHaveLength(600);
});

test('a write puts off the end of a TTL node, and of a container that was never used', () => {
  const { cluster, client, left } = served({ containerMaxNeverUsedMs: 1000 });
  for (const name of ['idle', 'written']) {
    must(client, requests.create(`/n/${name}-ttl`, '', ttl(1000)));
    must(client, requests.create(`/n/${name}-box`, '', CONTAINER));
  }
  cluster.run(700);
  must(client, requests.multi([requests.setData('/n/written-ttl', ''), requests.setData('/n/written-box', '')]));
  cluster.run(700);
  expect(left()).toEqual(['written-ttl', 'written-box']);
  cluster.run(700);
  expect(left()).toEqual([]);
});

test('one sweep reaps all that is due, over many entries, with a few looks at each', () => {
  const { cluster, client, tree, left } = served({ containerCheckIntervalMs: 3000 });
  must(client, requests.multi(times(6000, (i) => requests.create(`/n/${i}`, '', ttl(i % 3 ? 1 + (i % 97) : 1e9)))));
  const looks = vi.spyOn(tree.paths, 'path');
  cluster.run(4500);
  expect(left()).toHaveLength(2000);
  expect(looks.mock.calls.length).toBeLessThan(3 * 4000);
});
