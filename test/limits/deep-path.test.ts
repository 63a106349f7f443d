import { requests } from '@rookery/harness';
import { extensions, SimCluster } from '@rookery/sim';
import { expect, test } from 'vitest';
import { must, times } from '../support/simulated.js';

// test/chaos has the path of 10,000 levels, whose names alone take 100 MB.
test('a step of a recursive delete costs what it deletes, however deep that lies', () => {
  const levels = 2000;
  const cluster = SimCluster.start({ voters: 1 });
  const client = cluster.connect(cluster.leader());
  for (let level = 1; level <= levels; level += 200) {
    must(client, requests.multi(times(200, (i) => requests.create('/d'.repeat(level + i)))));
  }
  const { paths } = cluster.leader().replica.state.tree;
  const find = paths.find.bind(paths);
  let lookups = 0;
  paths.find = (path) => (lookups++, find(path));
  const { deleted, done } = must(client, extensions.deleteRecursive('/d'));
  expect([deleted < levels / 2, done]).toEqual([true, false]);
  expect(lookups).toBeLessThan(4 * deleted);
});
