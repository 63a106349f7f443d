import { requests } from '@rookery/harness';
import { AddWatchMode, Code, EventType, Op, Perm, WatcherType, Writer } from '@rookery/protocol';
import { type SimClient, SimCluster } from '@rookery/sim';
import { expect, test } from 'vitest';
import { EPHEMERAL, must, times } from '../support/simulated.js';

const MIB = 2 ** 20;
const PATHS = times(500, (i) => `/svc/${i}`.padEnd(1000, 'x'));

/** What a client got, in order: the paths of events, and replies as such. */
const framesOf = ({ connection }: SimClient, from: number) =>
  connection.received.slice(from).map((frame) => (frame.kind === 'event' ? frame.event.path : frame.kind));

/** A session whose close owes each watcher half a MiB. */
function watched(count: number) {
  const cluster = SimCluster.start({ voters: 1, nodes: ['/svc'] });
  const member = cluster.leader();
  const [owner, ...watchers] = times(count + 1, () => cluster.connect(member, { timeoutMs: 40_000 }));
  must(owner, requests.multi(PATHS.map((path) => requests.create(path, '', EPHEMERAL))));
  for (const watcher of watchers) must(watcher, requests.addWatch('/svc', AddWatchMode.PersistentRecursive));
  return { cluster, member, owner, watchers, connections: member.process.connections.slice(1) };
}

test('a large fan-out is sent over many steps, and every reply stays behind the events before it', () => {
  const { cluster, member, owner, watchers, connections } = watched(60);
  let [takenBytes, mostInStep] = [0, 0];
  cluster.world.observers.push({
    stepped() {
      const total = connections.reduce((sum, { output }) => sum + output.takenBytes + output.heldBytes, 0);
      mostInStep = Math.max(mostInStep, total - takenBytes);
      takenBytes = total;
    },
  });
  // The watchers' own writes are then applied in the same step as the close.
  member.disk.hang('write');
  owner.send(requests.closeSession());
  cluster.run(10);
  const calls = watchers.map((watcher) => {
    watcher.send(requests.sync('/'));
    return watcher.send(requests.exists(PATHS[499]));
  });
  cluster.run(10);
  member.disk.mend();
  cluster.runUntil(() => calls.every(({ reply }) => reply?.code === Code.NoNode));
  expect(mostInStep / MIB).toBeLessThan(8.5);
  const expected = [...framesOf(watchers[0], 2).slice(0, 500), 'reply', 'reply'];
  expect(new Set(expected.slice(0, 500))).toEqual(new Set(PATHS));
  for (const watcher of watchers) expect(framesOf(watcher, 2)).toEqual(expected);
});

test('watchers that do not read share one copy of their events, hold up nobody, and lose none', () => {
  const { cluster, member, owner, watchers, connections } = watched(20);
  for (const watcher of watchers) cluster.route(member, watcher).cut();
  must(owner, requests.closeSession());
  must(cluster.connect(member), requests.create('/svc/next'));
  for (const { output } of connections) expect(output.unsentBytes).toBeLessThan(130 << 10);
  cluster.heal();
  cluster.runUntil(() => watchers.every((watcher) => framesOf(watcher, 2).length === 501));
  for (const watcher of watchers) expect(framesOf(watcher, 502)).toEqual(['/svc/next']);
});

test('watchers that keep reading values catch up with their events, so applying goes on', () => {
  const { cluster, member, owner, connections } = watched(20);
  const writer = cluster.connect(member);
  must(writer, requests.create('/value', Buffer.alloc(30_000)));
  const reads = new Writer();
  for (let xid = 1; xid <= 40; xid++) {
    const start = reads.beginFrame();
    reads.int(xid).int(Op.GetData).string('/value').bool(false).endFrame(start);
  }
  // Their network takes all that it is given, and they ask for more than a step sends.
  for (const { socket } of connections) socket.write = () => true;
  let floodedSteps = 0;
  cluster.world.observers.push({
    stepped() {
      const behind = connections.filter(({ output }) => output.isBehind);
      if (behind.length === 0 || ++floodedSteps > 30) return;
      for (const connection of behind) connection.receive(reads.written());
    },
  });
  must(owner, requests.closeSession());
  must(writer, requests.create('/next'));
  expect(floodedSteps).toBeGreaterThan(0);
  expect(floodedSteps).toBeLessThan(10);
});

test('a member that stops first sends the replies that wait behind events', () => {
  const { cluster, member, owner, watchers } = watched(30);
  for (const watcher of watchers) cluster.route(member, watcher).cut();
  must(owner, requests.closeSession());
  const writes = watchers.map((watcher) => watcher.send(requests.setData('/', '')));
  cluster.run(10);
  cluster.retire(member);
  cluster.run(10);
  cluster.heal();
  cluster.runUntil(() => !member.isUp && writes.every(({ isPending }) => !isPending));
  expect(writes.map(({ reply }) => reply?.code)).toEqual(writes.map(() => Code.Ok));
});

test('a watcher that is behind gets what its watches and rights were owed at the time, once each', () => {
  const { cluster, member, owner, watchers } = watched(1);
  const [watcher] = watchers;
  const writer = cluster.connect(member);
  const hidden = { acl: [{ perms: Perm.Write, scheme: 'world', id: 'anyone' }] };
  must(writer, requests.create('/svc/a'));
  must(writer, requests.create('/b'));
  must(watcher, requests.addWatch('/svc/a', AddWatchMode.Persistent));
  must(watcher, requests.addWatch('/b', AddWatchMode.Persistent));
  must(watcher, requests.getData('/svc/a', true));
  const from = watcher.connection.received.length;
  cluster.route(member, watcher).cut();
  must(owner, requests.closeSession());
  const set = (path: string) => requests.setData(path, '');
  must(writer, requests.multi([set('/svc/a'), requests.create('/svc/h', '', hidden), set('/b'), set('/svc/a')]));
  watcher.send(requests.removeWatches('/b', WatcherType.Any));
  cluster.run(10);
  must(writer, requests.multi([set('/b'), set('/svc/a')]));
  cluster.heal();
  cluster.run(1000);
  expect(framesOf(watcher, from + 500)).toEqual(['/svc/a', '/b', '/svc/a', 'reply', '/svc/a']);
});

test('a session that watches its own ephemerals gets their events, and then the answer to its close', () => {
  const { owner } = watched(0);
  must(owner, requests.addWatch('/svc', AddWatchMode.Persistent));
  must(owner, requests.addWatch('/svc', AddWatchMode.PersistentRecursive));
  const { received } = owner.connection;
  must(owner, requests.closeSession());
  const types = received.flatMap((frame) => (frame.kind === 'event' ? [frame.event.type] : []));
  expect(types).toEqual(PATHS.flatMap(() => [EventType.Deleted, EventType.ChildrenChanged]));
});

test('watchers of different paths that do not read are dropped once 128 MiB wait for them together', () => {
  const cluster = SimCluster.start({ voters: 1 });
  const member = cluster.leader();
  const paths = times(8, (i) => `/${i}`.padEnd(MIB / 2, 'p'));
  const watchers = paths.map(() => cluster.connect(member, { timeoutMs: 40_000 }));
  const { connections } = member.process;
  const writer = cluster.connect(member);
  for (const [i, path] of paths.entries()) {
    must(writer, requests.create(path));
    must(watchers[i], requests.addWatch(path, AddWatchMode.Persistent));
    cluster.route(member, watchers[i]).cut();
  }
  for (let round = 0; round < 35; round++) for (const path of paths) must(writer, requests.setData(path, ''));
  expect(connections.filter(({ isClosed }) => isClosed)).toHaveLength(1);
});
