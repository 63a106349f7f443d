import { expect, test } from 'vitest';
import { checkDeterminism } from './run.js';
import { Summary } from './summary.js';

const RARE_PATHS = [
  'closes of several txns',
  'disks lost',
  'failed writes',
  'feed changes',
  'feed changes hidden by an ACL',
  'feeds out of history',
  'forwards resent',
  'imported starts',
  'log reads from disk',
  'log truncations',
  'requests refused by an ACL',
  'requests served read-only',
  'retries given a first outcome',
  'sessions expired',
  'shipped client: reads resent',
  'shipped client: sessions handed over',
  'shipped client: unknown outcomes',
  'shipped client: watches restored',
  'shipped client: writes resent',
  'snapshots installed',
  'TTL nodes reaped',
  'watch events hidden by an ACL',
  'watch events missed while away',
  'writes refused as read-only',
  'writes refused by a quota',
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

test('a handshake that waited out a pause of its member gets no fresh lease (seed 9607)', () => {
  expect(Summary.of(9607, 1).failures).toEqual([]);
});
