import { expect, test } from 'vitest';
import { checkDeterminism } from './run.js';
import { Summary } from './summary.js';

const RARE_PATHS = [
  'disks lost',
  'failed writes',
  'feed changes',
  'feeds out of history',
  'forwards resent',
  'log reads from disk',
  'log truncations',
  'retries given a first outcome',
  'sessions expired',
  'snapshots installed',
  'watch events missed while away',
  'zxid rollovers',
];

test('seeds 1 to 300 keep every promise, and reach every rare path', { timeout: 180_000 }, () => {
  const { failures, reached } = Summary.of(1, 300);
  expect(failures).toEqual([]);
  expect(RARE_PATHS.filter((name) => (reached.get(name)?.seeds ?? 0) < 5)).toEqual([]);
});

test.each([1, 2, 3, 4, 5])('seed %i gives the same trace twice', (seed) => {
  expect(() => checkDeterminism(seed)).not.toThrow();
});
