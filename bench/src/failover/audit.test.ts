import { expect, test } from 'vitest';
import { audit } from './audit.js';

const nodes = (...numbers: number[]) => numbers.map((number, i) => `${number}-${String(i).padStart(10, '0')}`);

test.each([
  ['each write once', [], nodes(0, 1, 2), {}],
  ['a retry whose first attempt had no effect', [1], nodes(0, 1, 2), {}],
  ['a missing write', [], nodes(0, 2), { lost: 1 }],
  ['a missing write that was retried', [1], nodes(0, 2), { lost: 1 }],
  ['a write that ran twice', [], nodes(0, 1, 1, 2), { doubled: 1 }],
  ['a retry whose first attempt took effect', [1], nodes(0, 1, 1, 2), { doubledByRetry: 1 }],
  ['more copies than attempts', [1], nodes(0, 1, 1, 1, 2), { doubled: 1, doubledByRetry: 1 }],
])('the audit tells %s', (_, retried, names, expected) => {
  expect(audit({ acknowledged: 3, retried }, names)).toEqual({ lost: 0, doubled: 0, doubledByRetry: 0, ...expected });
});

test('a node that nobody wrote fails the audit', () => {
  expect(() => audit({ acknowledged: 1, retried: [] }, nodes(0, 1))).toThrow('nobody wrote');
});
