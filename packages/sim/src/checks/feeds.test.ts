import { afterEach, expect, test, vi } from 'vitest';
import { SimCluster } from '../cluster.js';
import { Summary } from '../runs/summary.js';

/** What every connection's `feedRights` inherits, so that a fault planted here is in every member. */
function rightsPrototype() {
  const cluster = SimCluster.start({ voters: 1 });
  cluster.connect(cluster.leader());
  const [connection] = cluster.leader().process.connections;
  return Object.getPrototypeOf(connection!.feedRights);
}

function failuresWith(fault: (admit: (path: string, after: object) => unknown, path: string, after) => unknown) {
  const prototype = rightsPrototype();
  const { admit } = prototype;
  vi.spyOn(prototype, 'admit').mockImplementation(function (this: unknown, path, after) {
    return fault(admit.bind(this), path as string, after);
  });
  return JSON.stringify(Summary.of(1, 40).failures);
}

afterEach(() => vi.restoreAllMocks());

test('the checker catches a member that lets a feed go back before it began', () => {
  const failures = failuresWith(
    (admit, path, after) => admit(path, after) ?? admit(path, { zxid: 2 ** 52, ordinal: 0 }),
  );
  expect(failures).toContain('a feed reaches back only to where it began');
});

test('the checker catches a member that ignores tickets', () => {
  const failures = failuresWith((admit, path, after) => admit(path, { ...after, ticket: undefined }));
  expect(failures).toContain('only purged or unproved history is refused');
});
