import { requests } from '@rookery/harness';
import { FROM_NOW } from '@rookery/protocol';
import { extensions, SimCluster } from '@rookery/sim';
import { expect, test, vi } from 'vitest';
import { must, times } from '../support/simulated.js';

/** A member whose history is on disk, with a cursor before each of 40 values that fill one read each. */
function stage() {
  const cluster = SimCluster.start({ voters: 1, logCacheBytes: 1, snapshotAfterBytes: 2 ** 40, nodes: ['/n'] });
  const member = cluster.leader();
  const writer = cluster.connect(member);
  const cursors = times(40, () => {
    const cursor = must(
      writer,
      extensions.fetchChanges(1, '/', { zxid: FROM_NOW, ordinal: 0, ticket: Buffer.alloc(0) }),
    );
    must(writer, requests.setData('/n', Buffer.alloc(1_040_000)));
    must(writer, requests.setData('/n', Buffer.alloc(10_000)));
    return cursor;
  });
  const reads = vi.spyOn(member.process!.storage, 'read');
  return { cluster, member, writer, cursors, reads };
}

test("a member's feeds have one read from disk in flight, and writes go on beside it", () => {
  const { cluster, member, writer, cursors, reads } = stage();
  const clients = times(16, () => cluster.connect(member));
  member.disk.hang('read');
  clients.forEach((client, i) => must(client, extensions.fetchChanges(1, '/n', cursors[i])));
  must(writer, requests.create('/other'));
  expect(reads).toHaveBeenCalledTimes(1);
  member.disk.mend();
  cluster.runUntil(() => clients.every(({ deliveries }) => deliveries.length > 0));
  expect(clients.map(({ deliveries }) => deliveries[0]!.changes[0]!.stat.version)).toEqual(times(16, (i) => 2 * i + 1));
});

test('feeds that want the same entries share a read', () => {
  const { cluster, member, cursors, reads } = stage();
  const clients = times(16, () => cluster.connect(member));
  member.disk.hang('read');
  for (const client of clients) must(client, extensions.fetchChanges(1, '/n', cursors[0]));
  member.disk.mend();
  cluster.runUntil(() => clients.every(({ deliveries }) => deliveries.length > 0));
  expect(reads).toHaveBeenCalledTimes(1);
});

test("a connection's many feeds do not make another's wait for them all", () => {
  const { cluster, member, cursors, reads } = stage();
  const [greedy, modest] = [cluster.connect(member), cluster.connect(member)];
  member.disk.hang('read');
  for (let i = 0; i < 30; i++) must(greedy, extensions.fetchChanges(i, '/quiet', cursors[i]));
  must(modest, extensions.fetchChanges(1, '/n', cursors[35]));
  member.disk.mend();
  cluster.runUntil(() => modest.deliveries.length > 0);
  expect(reads.mock.calls.slice(0, 3).map(([afterZxid]) => afterZxid)).toContain(cursors[35].zxid);
});

test('a slow scan ends early on a whole entry, and the feed loses nothing', () => {
  const cluster = SimCluster.start({ voters: 1, nodes: ['/n'] });
  const client = cluster.connect(cluster.leader());
  let cursor = must(client, extensions.fetchChanges(1, '/quiet', { zxid: FROM_NOW, ordinal: 0 }));
  for (let i = 0; i < 5; i++) must(client, requests.setData('/n', ''));
  const [{ caller }] = cluster.leader().process.connections;
  // Each check of an ACL takes 6 ms.
  const may = caller.may.bind(caller);
  vi.spyOn(caller, 'may').mockImplementation((perms, acl) => {
    cluster.world.clock.now += 6;
    return may(perms, acl);
  });
  const versions = () => client.deliveries.map(({ changes }) => changes.map(({ stat }) => stat.version));
  while (versions().flat().length < 5) {
    const count = client.deliveries.length;
    must(client, extensions.fetchChanges(2, '/n', cursor));
    cluster.runUntil(() => client.deliveries.length > count);
    cursor = client.deliveries.at(-1)!.reached;
  }
  expect(versions()).toEqual([[1], [2], [3], [4], [5]]);
});
