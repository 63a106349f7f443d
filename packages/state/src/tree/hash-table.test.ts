import fc from 'fast-check';
import { expect, test } from 'vitest';
import { HashTable } from './hash-table.js';
import { NO_NODE } from './rows.js';

test('it finds just the nodes that it holds, however their hashes collide and whatever was removed', () => {
  // Few hashes in two shards, near both ends of each, so that probes collide and wrap around.
  const hashes = [0, 1, 2, 16, 0xff_ffff, 0xff_fffe, -1, -2];
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(40), fc.constantFrom(...hashes)), { size: 'large' }), (toggles) => {
      const [table, held] = [new HashTable(), new Map<number, number>()];
      for (const [node, hash] of toggles) {
        if (held.has(node)) table.remove(held.get(node), node);
        if (!held.delete(node)) table.add(held.set(node, hash).get(node), node);
      }
      const found = hashes.flatMap((hash) => {
        const pairs = [];
        for (let node = table.find(hash, NO_NODE); node !== NO_NODE; node = table.find(hash, node))
          pairs.push([node, hash]);
        return pairs;
      });
      expect(found).toHaveLength(held.size);
      expect(new Map(found)).toEqual(held);
    }),
    { seed: 1, numRuns: 300 },
  );
});
