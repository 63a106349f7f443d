import { requests } from '@rookery/harness';
import { AddWatchMode, EventType, FROM_NOW, Op } from '@rookery/protocol';
import { extensions, type SimClient, SimCluster } from '@rookery/sim';
import { describe, expect, test } from 'vitest';
import { must, times } from '../support/simulated.js';

const { Created, Deleted, DataChanged, ChildrenChanged } = EventType;

/** The events since the last call, once all that is committed has arrived. */
function newEvents(client: SimClient) {
  must(client, requests.sync('/'));
  return client.events.splice(0).map(({ type, path }) => [type, path]);
}

test('W1: 10,000 restored watches fire for what was missed, and are otherwise set again as the same kind', () => {
  const cluster = SimCluster.start();
  const writer = cluster.connect(cluster.leader());
  const paths = (name: string) => times(1250, (i) => `/${name}-${i}`);
  const apply = (make: (path: string) => unknown, ...names: string[]) =>
    must(writer, requests.multi(names.flatMap(paths).map(make)));
  const events = (type: number, ...names: string[]) => names.flatMap(paths).map((path) => [type, path]);
  const setData = (path: string) => requests.setData(path, 'x');
  const addChild = (name: string) => (path: string) => requests.create(`${path}/${name}`);
  apply((path) => requests.create(path), 'd-gone', 'd-changed', 'd-same', 'c-gone', 'c-changed', 'c-same');
  const client = cluster.connect(cluster.follower());
  const { zxid } = client.ask(requests.exists('/'));
  client.disconnect();

  apply((path) => requests.remove(path), 'd-gone', 'c-gone');
  apply(setData, 'd-changed', 'c-same');
  apply(addChild('first'), 'c-changed', 'd-same');
  apply((path) => requests.create(path), 'e-made');
  cluster.move(client, cluster.leader());
  for (const [list, names] of [
    ['data', ['d-gone', 'd-changed', 'd-same']],
    ['exist', ['e-made', 'e-absent']],
    ['children', ['c-gone', 'c-changed', 'c-same']],
  ] as const) {
    for (const name of names) client.send(requests.setWatches(zxid, { [list]: paths(name) }));
  }
  expect(newEvents(client)).toEqual([
    ...events(Deleted, 'd-gone'),
    ...events(DataChanged, 'd-changed'),
    ...events(Created, 'e-made'),
    ...events(Deleted, 'c-gone'),
    ...events(ChildrenChanged, 'c-changed'),
  ]);

  apply(setData, 'd-changed', 'e-made', 'c-same');
  apply(addChild('second'), 'c-changed', 'd-same');
  expect(newEvents(client)).toEqual([]);
  apply(setData, 'd-same');
  apply((path) => requests.create(path), 'e-absent');
  apply(addChild('third'), 'c-same');
  expect(newEvents(client)).toEqual([
    ...events(DataChanged, 'd-same'),
    ...events(Created, 'e-absent'),
    ...events(ChildrenChanged, 'c-same'),
  ]);
});

describe('W2', () => {
  test.each([1, 2, 3])('an event follows the reply that armed it, and precedes any that shows it (seed %i)', (seed) => {
    const cluster = SimCluster.start({ seed, nodes: ['/n'] });
    const [writer, reader] = [cluster.connect(cluster.leader()), cluster.connect(cluster.follower())];
    for (let i = 0; i < 600; i++) {
      if (i % 3 === 0) writer.send(requests.setData('/n', ''));
      if (i % 50 === 0) reader.send(requests.setData('/n', ''));
      reader.send(requests.getData('/n', true));
      cluster.run(0.7);
    }
    cluster.settle();
    let armedAt: number | undefined;
    for (const frame of reader.connection.received) {
      if (frame.kind === 'event') {
        expect(armedAt).toBeLessThan(frame.event.zxid);
        armedAt = undefined;
      } else if (frame.kind === 'reply') {
        const { value } = frame.call.reply!;
        const { mzxid } = value.stat ?? value;
        expect(mzxid).toBe(armedAt ?? mzxid);
        if (frame.call.request.op === Op.GetData) armedAt = mzxid;
      }
    }
    expect(reader.events.length).toBeGreaterThan(20);
  });

  test("a follower's read carries the last applied zxid, so that a quiet reconnection fires nothing", () => {
    const cluster = SimCluster.start();
    const reader = cluster.connect(cluster.follower());
    const { zxid } = cluster.connect(cluster.leader()).ask(requests.create('/n'));
    cluster.settle();
    expect(reader.ask(requests.getData('/n', true)).zxid).toBe(zxid);
    cluster.move(reader, cluster.leader());
    must(reader, requests.setWatches(reader.lastZxidSeen, { data: ['/n'], children: ['/'] }));
    expect(newEvents(reader)).toEqual([]);
    expect(cluster.leader().replica.status().watches).toBe(2);
  });
});

test('W3: a persistent watch misses what changes while its client is away, and the change feed does not', () => {
  const cluster = SimCluster.start({ nodes: ['/n'] });
  const [writer, client] = [cluster.connect(cluster.leader()), cluster.connect(cluster.follower())];
  must(client, requests.addWatch('/n', AddWatchMode.PersistentRecursive));
  const cursor = must(client, extensions.fetchChanges(1, '/n', { zxid: FROM_NOW, ordinal: 0 }));
  client.disconnect();
  must(writer, requests.create('/n/missed'));
  must(cluster.move(client, cluster.leader()), requests.setWatches(client.lastZxidSeen, { recursive: ['/n'] }));
  must(writer, requests.create('/n/seen'));
  must(client, extensions.fetchChanges(1, '/n', cursor));
  expect(newEvents(client)).toEqual([[Created, '/n/seen']]);
  expect(client.deliveries.flatMap(({ changes }) => changes.map(({ path }) => path))).toEqual(['/n/missed', '/n/seen']);
});

test.each(['before', 'after'])('a fetch made %s a sync is told at once that it has reached the sync', (when) => {
  const cluster = SimCluster.start({ nodes: ['/n'] });
  const client = cluster.connect(cluster.follower());
  const asker = when === 'before' ? client : cluster.connect(cluster.leader());
  const cursor = must(asker, extensions.fetchChanges(1, '/n', { zxid: FROM_NOW, ordinal: 0 }));
  must(client, requests.create('/elsewhere'));
  must(client, requests.sync('/'));
  const syncedZxid = client.lastZxidSeen;
  if (when === 'after') must(client, extensions.fetchChanges(1, '/n', cursor));
  cluster.run(10);
  expect(client.deliveries).toMatchObject([{ changes: [], reached: { zxid: syncedZxid } }]);
});

test('W4: one-shot, persistent and recursive watches on one path leave each other alone', () => {
  const cluster = SimCluster.start({ nodes: ['/n'] });
  const [writer, client, recursive] = cluster.members.map((member) => cluster.connect(member));
  const held = () => [2, 4, 5].map((type) => client.ask(requests.checkWatches('/n', type)).code === 0);
  must(client, requests.addWatch('/n', AddWatchMode.Persistent));
  must(client, requests.getData('/n', true));
  for (const each of [client, recursive]) must(each, requests.addWatch('/n', AddWatchMode.PersistentRecursive));
  expect(held()).toEqual([true, true, true]);
  must(writer, requests.setData('/n', 'one'));
  must(writer, requests.setData('/n', 'two'));
  must(writer, requests.create('/n/child'));
  const common = [
    [DataChanged, '/n'],
    [DataChanged, '/n'],
    [Created, '/n/child'],
  ];
  expect(newEvents(client)).toEqual([...common, [ChildrenChanged, '/n']]);
  expect(newEvents(recursive)).toEqual(common);
  expect(held()).toEqual([false, true, true]);
});
