import fc from 'fast-check';
import { expect, test } from 'vitest';
import { TimeHeap } from './time-heap.js';

test('a heap gives exactly the nodes before a time, whatever was set, moved and deleted', () => {
  const change = fc.tuple(fc.nat(40), fc.option(fc.nat(50), { freq: 3 }), fc.nat(51));
  const property = fc.property(fc.array(change, { maxLength: 200, size: 'max' }), (changes) => {
    const heap = new TimeHeap();
    const times = new Map<number, number>();
    for (const [node, time, limit] of changes) {
      for (const each of [heap, times]) {
        if (time === null) each.delete(node);
        else each.set(node, time);
      }
      const wanted = [...times.keys()].filter((one) => times.get(one)! < limit);
      expect([...heap.before(limit)].sort((a, b) => a - b)).toEqual(wanted.sort((a, b) => a - b));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});
