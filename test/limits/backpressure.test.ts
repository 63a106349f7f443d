import { requests, writeRequestFrame } from '@rookery/harness';
import { AddWatchMode, Code, Writer } from '@rookery/protocol';
import { extensions, SimCluster, type SimMember } from '@rookery/sim';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { must, times } from '../support/simulated.js';

const MIB = 2 ** 20;
const LARGE = Buffer.alloc(MIB - 100);

const reasons = (member: SimMember) => member.logged.map(({ fields }) => fields.reason);

/** A standalone server, a client, and the server's side of that client's connection. */
function served() {
  const cluster = SimCluster.start({ voters: 1, nodes: ['/n'] });
  const member = cluster.leader();
  const client = cluster.connect(member);
  const [connection] = member.process.connections;
  return { cluster, member, client, connection, other: cluster.connect(member) };
}

test.each([
  ['2,048 requests', 3000, '', 2048],
  ['16 MiB of requests', 20, LARGE, 17],
])('a connection with %s in flight is not read, and loses nothing', (_, count, data, taken) => {
  const { cluster, member, client, connection } = served();
  member.disk.hang('write');
  const calls = times(count, () => client.send(requests.setData('/n', data)));
  cluster.run(100);
  expect(connection.inFlight).toBe(taken);
  member.disk.mend();
  cluster.settle();
  expect(calls.map(({ reply }) => reply!.value.version)).toEqual(times(count, (i) => i + 1));
});

describe('small reads between writes are all taken at once', () => {
  const pairs = (client) => times(500, () => [requests.sync('/'), requests.getData('/n')].map((r) => client.send(r)));

  test.each(['kept', 'deleted'])('when a large value elsewhere is %s', (fate) => {
    const { cluster, member, client, connection, other } = served();
    must(other, requests.create('/large', LARGE));
    if (fate === 'deleted') must(other, requests.remove('/large'));
    member.disk.hang('write');
    pairs(client);
    cluster.run(100);
    expect(connection.inFlight).toBe(1000);
  });

  test("once the connection's own large write is answered, though its later writes still wait", () => {
    const { cluster, member, client, connection } = served();
    const large = client.send(requests.create('/large', LARGE));
    cluster.runUntil(() => connection.inFlight === 1);
    const zxid = member.replica.consensus.log.lastZxid;
    cluster.runUntil(() => member.replica.consensus.log.lastZxid > zxid);
    client.send(requests.sync('/'));
    cluster.runUntil(() => member.replica.state.tree.largestValueBytes === LARGE.length);
    member.disk.hang('write');
    pairs(client);
    cluster.run(100);
    expect(large.reply?.code).toBe(Code.Ok);
    expect(connection.inFlight).toBe(1001);
  });
});

test('a member with 32 MiB in flight takes only one request of each further connection', () => {
  const { cluster, member } = served();
  const clients = times(4, () => cluster.connect(member));
  member.disk.hang('write');
  for (const client of clients) {
    times(12, () => client.send(requests.setData('/n', LARGE)));
    cluster.run(100);
  }
  expect([...member.process.connections].slice(2).map(({ inFlight }) => inFlight)).toEqual([12, 12, 9, 1]);
});

test('a member with 65,536 requests in flight does the same', () => {
  const { cluster, member } = served();
  const burst = new Writer();
  for (let xid = 1; xid <= 2048; xid++) writeRequestFrame(burst, xid, requests.sync('/'));
  const clients = times(34, () => cluster.connect(member));
  member.disk.hang('write');
  for (const { connection } of clients) connection.write(burst.written());
  cluster.run(100);
  expect(member.replica.status().forwarded).toBe(65_536 + 2);
});

test('a member has 32 MiB on its way to the leader, however many connections wait', () => {
  const cluster = SimCluster.start({ nodes: ['/n'] });
  const member = cluster.follower();
  const clients = times(40, () => cluster.connect(member));
  let sentBytes = 0;
  cluster.world.observers.push({
    sent(_from, _to, message) {
      if (message.type === 'forward') sentBytes += message.requests.length;
    },
  });
  for (const { disk } of cluster.members) disk.hang('write');
  // They fail, which spares the log their bytes.
  const calls = clients.map((client) => client.send(requests.setData('/missing', LARGE)));
  cluster.run(100);
  expect(sentBytes / MIB).toSatisfy((size) => size >= 32 && size < 34);
  for (const { disk } of cluster.members) disk.mend();
  cluster.runUntil(() => calls.every(({ reply }) => reply?.code === Code.NoNode));
});

describe('a client that does not read', () => {
  const reads = (client, count: number) => times(count, () => client.send(requests.getData('/n')));

  test('is not read either, and gets every reply once it does', () => {
    const { cluster, member, client, connection, other } = served();
    must(other, requests.setData('/n', LARGE));
    cluster.route(member, client).cut();
    const calls = reads(client, 30);
    cluster.run(1000);
    expect(connection.socket.bufferedBytes).toBeLessThan(2 * MIB);
    must(other, requests.getData('/n'));
    cluster.heal();
    cluster.runUntil(() => !calls.at(-1)!.isPending);
    expect(calls.map(({ reply }) => reply?.code)).toEqual(times(30, () => Code.Ok));
  });

  test.each(['no write', 'a write'])('costs little when it reads its own large write, with %s behind', (behind) => {
    const { cluster, member, client, connection } = served();
    cluster.route(member, client).cut();
    client.send(requests.setData('/n', LARGE));
    reads(client, 60);
    const last = client.send(behind === 'a write' ? requests.sync('/') : requests.exists('/'));
    cluster.run(1000);
    expect(connection.socket.bufferedBytes).toBeLessThan(2 * MIB);
    cluster.heal();
    cluster.runUntil(() => !last.isPending);
    expect(last.reply?.code).toBe(Code.Ok);
  });

  test("is dropped when another's write swells the reads between its writes past 68 MiB", () => {
    const { cluster, member, client, connection, other } = served();
    member.disk.hang('write');
    other.send(requests.setData('/n', LARGE));
    cluster.run(10);
    cluster.route(member, client).cut();
    client.send(requests.sync('/'));
    reads(client, 200);
    client.send(requests.sync('/'));
    cluster.run(10);
    member.disk.mend();
    cluster.settle();
    expect(connection.isClosed).toBe(true);
    expect(connection.socket.bufferedBytes).toBeLessThan(70 * MIB);
  });

  test('is dropped once 32 MiB of events have piled up', () => {
    const { cluster, member, client, connection, other } = served();
    const path = '/'.padEnd(MIB / 2, 'p');
    must(other, requests.create(path));
    must(client, requests.addWatch(path, AddWatchMode.Persistent));
    cluster.route(member, client).cut();
    let events = 0;
    for (; !connection.isClosed && events < 100; events++) must(other, requests.setData(path, ''));
    expect(events).toSatisfy((count) => count >= 64 && count <= 66);
    expect(reasons(member)).toContain('it does not read its watch events');
  });
});

test('connections together hold at most 32 MiB of large reads that cannot be put off', () => {
  const { cluster, member, other } = served();
  must(other, requests.setData('/n', LARGE));
  const clients = times(30, () => cluster.connect(member));
  member.disk.hang('write');
  const calls = clients.flatMap((client) => {
    const burst = times(10, () => [requests.sync('/'), requests.getData('/n')]).flat();
    return burst.map((request) => client.send(request));
  });
  cluster.run(100);
  const taken = [...member.process.connections].reduce((sum, { inFlight }) => sum + inFlight, 0);
  expect(taken).toBeLessThan(2 * (32 + clients.length) + 1);
  member.disk.mend();
  cluster.runUntil(() => calls.every(({ reply }) => reply?.code === Code.Ok));
});

test('many retries of a write with a large reply cost 68 MiB on their member, and nothing on the others', () => {
  const cluster = SimCluster.start();
  const member = cluster.follower();
  const client = cluster.connect(member);
  const path = '/'.padEnd(LARGE.length);
  must(client, extensions.once(1, 0, requests.sync(path)));
  const copies = vi.spyOn(Buffer, 'from');
  onTestFinished(() => copies.mockRestore());
  member.disk.hang('write');
  const retries = times(100, () => client.send(extensions.once(1, 0, requests.sync('/'))));
  cluster.run(100);
  // Replies that the client read meanwhile would make room for more.
  cluster.route(member, client).cut();
  member.disk.mend();
  cluster.run(100);
  cluster.heal();
  cluster.settle();
  expect(retries.filter(({ reply }) => reply?.value === path).length).toSatisfy((count) => count >= 68 && count <= 72);
  expect(reasons(member)).toContain('the replies to its pipelined requests are too large to hold');
  expect(copies.mock.calls.filter(([value]) => value.length > path.length).length).toBeLessThan(76);
});

test('a follower that is slow has 32 MiB on its way at most, slows nobody, and catches up', () => {
  const cluster = SimCluster.start({ nodes: ['/n'] });
  const [leader, slow] = [cluster.leader(), cluster.follower()];
  const client = cluster.connect(leader);
  let sentBytes = 0;
  cluster.world.observers.push({
    sent(from, to, { entries }) {
      if (from.member === leader && to === slow.id && Array.isArray(entries))
        sentBytes += Buffer.concat(entries).length;
    },
  });
  slow.disk.hang('write');
  for (let i = 0; i < 40; i++) must(client, requests.setData('/n', LARGE));
  expect(sentBytes / MIB).toSatisfy((size) => size >= 32 && size < 33.1);
  slow.disk.mend();
  cluster.settle();
  expect(must(cluster.connect(slow), requests.exists('/n')).version).toBe(40);
});
