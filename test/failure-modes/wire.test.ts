import { requests } from '@rookery/harness';
import { Code, CreateMode, makeZxid, MAX_EPOCH, Op, OPEN_ACL, writeAcl } from '@rookery/protocol';
import { SimCluster } from '@rookery/sim';
import { describe, expect, test } from 'vitest';
import { EPHEMERAL, must, powerCycle, SEQUENTIAL, SNAPSHOTS_ONLY, snapshotAll, times } from '../support/simulated.js';

const nodes = ['/a'];
const nothing = () => undefined;
/** The same request, with its reply's body as hex. */
const undecoded = (request) => ({ ...request, read: ({ bytes, at, end }) => bytes.buffer.toString('hex', at, end) });

function connected(options = {}) {
  const cluster = SimCluster.start({ nodes, ...options });
  return { cluster, client: cluster.connect(cluster.follower()) };
}

describe('P1: an error', () => {
  const failed = (code: string) => `ffffffff00${code}${code}`;
  const END = 'ffffffff01ffffffff';

  test('in a multi makes every result an error, under a header that is Ok, and fires no watch', () => {
    const { client } = connected();
    must(client, requests.getData('/a', true));
    const multi = requests.multi([requests.setData('/a', 'x'), requests.remove('/missing'), requests.create('/b')]);
    expect(must(client, undecoded(multi))).toBe(failed('00000000') + failed('ffffff9b') + failed('fffffffe') + END);
    expect(must(client, requests.exists('/a')).version).toBe(0);
    expect(client.events).toEqual([]);
  });

  test('in a multiRead is only that of the missing node', () => {
    const { client } = connected();
    const noChildren = '00000008000000000000000000';
    const multi = requests.multiRead(['/a', '/missing', '/a'].map((path) => requests.getChildren(path)));
    expect(must(client, undecoded(multi))).toBe(noChildren + failed('ffffff9b') + noChildren + END);
  });
});

test.each([
  ['log', {}],
  ['snapshot', SNAPSHOTS_ONLY],
])('P2: null and empty data stay apart, also after a restart from the %s', (source, options) => {
  const { cluster, client } = connected(options);
  must(client, requests.create('/null', null));
  must(client, requests.create('/empty', ''));
  must(client, requests.setData('/a', null));
  const check = (reader) =>
    expect(['/null', '/empty', '/a'].map((path) => must(reader, requests.getData(path)))).toMatchObject(
      [null, Buffer.alloc(0), null].map((data) => ({ data, stat: { dataLength: 0 } })),
    );
  check(client);
  if (source === 'snapshot') snapshotAll(cluster);
  powerCycle(cluster);
  for (const member of cluster.members) check(cluster.connect(member));
});

test('P2: a string of length -1 is the empty string', () => {
  const { client } = connected();
  must(client, requests.auth('digest', 'user:password'));
  const write = (writer) => writer.string('/mine').int(-1).int(1).int(31).string('auth').int(-1).int(0);
  must(client, requests.raw(Op.Create, write, nothing));
  expect(must(client, requests.getAcl('/mine')).acl).toMatchObject([{ scheme: 'digest' }]);
});

test('P3: a sequence number counts earlier creates and no deletes, and can be a whole name', () => {
  const { client } = connected();
  must(client, requests.create('/a/plain'));
  must(client, requests.remove('/a/plain'));
  expect(must(client, requests.create('/a/s-', '', SEQUENTIAL)).path).toBe('/a/s-0000000001');
  expect(must(client, requests.create('/a/', '', SEQUENTIAL)).path).toBe('/a/0000000002');
  expect(must(client, requests.getChildren('/a'))).toEqual(['s-0000000001', '0000000002']);
});

test.each([
  [undefined, 36],
  [false, 37],
])('P4: a connect request whose readOnly is %s is answered in %i bytes', (readOnly, bytes) => {
  const cluster = SimCluster.start({ nodes });
  const client = cluster.connect(cluster.follower(), { readOnly });
  expect(client.connection.received).toMatchObject([{ bytes, response: { readOnly } }]);
  must(client, requests.exists('/a'));
});

describe('P5', () => {
  // The simulated client checks the xid and the order of every reply.
  test.each([1, 2, 3, 4, 5])('requests are answered once each, in order, through an election (seed %i)', (seed) => {
    const { cluster, client } = connected({ seed });
    client.connection.nextXid = 2 ** 31 - 60;
    const calls = times(40, (i) => {
      if (i === 20) cluster.crash(cluster.leader());
      cluster.run(1);
      return [requests.setData('/a', `${i}`, i), requests.getData('/a'), requests.create('/a')].map((request) =>
        client.send(request),
      );
    });
    cluster.settle();
    expect(
      calls.map(([set, get, create]) => [set.reply!.code, `${get.reply!.value.data}`, create.reply!.code]),
    ).toEqual(times(40, (i) => [Code.Ok, `${i}`, Code.NodeExists]));
    expect(
      calls
        .flat()
        .slice(59, 61)
        .map(({ reply }) => reply!.xid),
    ).toEqual([2 ** 31 - 1, -(2 ** 31)]);
    expect(client.connection.received).toHaveLength(1 + 120);
  });

  test('xids need not rise, and pings and credentials keep their own', () => {
    const { client } = connected();
    const xids = [7, 7, 0, 3];
    expect(xids.map((xid) => client.ask({ ...requests.sync('/'), xid }).xid)).toEqual(xids);
    expect([requests.ping(), requests.auth('digest', 'a:b')].map((request) => client.ask(request).xid)).toEqual([
      -2, -4,
    ]);
  });

  test('a member that cannot know what became of a write closes the connection', () => {
    const cluster = SimCluster.start({ nodes, ...SNAPSHOTS_ONLY });
    const leader = cluster.leader();
    const [member, other] = cluster.followers();
    const client = cluster.connect(member, { timeoutMs: 40_000 });
    cluster.route(leader, member).cut();
    const write = client.send(requests.create('/a/', '', SEQUENTIAL));
    cluster.run(5000);
    snapshotAll(cluster, [leader, other]);
    expect(write.isPending).toBe(true);
    cluster.heal();
    cluster.settle();
    expect(write.isLost).toBe(true);
    expect(cluster.agreedChildren('/a')).toEqual(['0000000000']);
  });
});

// test/interop compares every Stat with Apache ZooKeeper's as well.
test('P6: every field of a Stat, after create2, a multi, setData on an ephemeral and the delete of a child', () => {
  const { cluster, client } = connected();
  const write = (request) => {
    cluster.run(1000);
    const sentAt = Date.UTC(2030, 0, 1) + cluster.now;
    const { zxid, value } = client.ask(request);
    return { zxid, value, time: expect.toSatisfy((time) => Math.abs(time - sentAt) < 20) };
  };
  const fresh = ({ zxid, time }, dataLength: number, ephemeralOwner: bigint) => ({
    czxid: zxid,
    mzxid: zxid,
    pzxid: zxid,
    ctime: time,
    mtime: time,
    version: 0,
    cversion: 0,
    aversion: 0,
    numChildren: 0,
    dataLength,
    ephemeralOwner,
  });
  const parent = write(requests.create2('/p', 'abc'));
  expect(parent.value.stat).toEqual(fresh(parent, 3, 0n));
  const child = write(requests.multi([requests.create2('/p/e', 'abcde', EPHEMERAL)]));
  expect(child.value[0].value.stat).toEqual(fresh(child, 5, client.sessionId));
  const set = write(requests.setData('/p/e', 'é'));
  expect(set.value).toEqual({ ...fresh(child, 2, client.sessionId), mzxid: set.zxid, mtime: set.time, version: 1 });
  const { zxid } = write(requests.remove('/p/e'));
  expect(must(client, requests.exists('/p'))).toEqual({ ...parent.value.stat, cversion: 2, pzxid: zxid });
});

test('P7: unsupported requests get a prompt error, and harm neither the next request nor the log', () => {
  const { cluster, client } = connected({ ttlNodesEnabled: false });
  const calls = [
    requests.check('/a'),
    requests.multi([requests.create('/b'), requests.getAcl('/a')]),
    requests.create('/c', '', { mode: CreateMode.Ttl, ttlMs: 1000 }),
    requests.create('/d'),
  ].map((request) => client.send(request));
  cluster.settle();
  const { Unimplemented, MarshallingError, Ok } = Code;
  expect(calls.map(({ reply }) => reply?.code)).toEqual([Unimplemented, MarshallingError, Unimplemented, Ok]);
  expect(client.ask(requests.raw(77, (writer) => writeAcl(writer, OPEN_ACL), nothing)).code).toBe(Unimplemented);
  cluster.runUntil(() => client.state === 'disconnected', 100);
  powerCycle(cluster);
  expect(cluster.agreedChildren('/')).toEqual(['a', 'd', 'zookeeper']);
});

describe('P8', () => {
  function startedAt(epoch: number) {
    const cluster = new SimCluster({ voters: [1, 128, 255], ...SNAPSHOTS_ONLY });
    for (const member of cluster.members) {
      member.disk.ballot = { epoch, votedFor: null, dataStatus: 'trusted' };
      cluster.stepWallClock(member, 500 * 365 * 86_400_000);
    }
    cluster.restart(...cluster.members);
    return cluster;
  }

  test('session ids keep all 64 bits, on member 255, in a late epoch and with a clock far ahead', () => {
    const cluster = startedAt(MAX_EPOCH - 20);
    cluster.settle();
    const clients = cluster.members.flatMap((member) => times(2, () => cluster.connect(member)));
    const ids = clients.map(({ sessionId }) => sessionId);
    expect(new Set(ids).size).toBe(6);
    expect(ids.map((id) => BigInt.asUintN(64, id) >> 56n)).toEqual([1n, 1n, 128n, 128n, 255n, 255n]);
    const zxids = clients.map((client) => client.ask(requests.create(`/${client.name}`, '', EPHEMERAL)).zxid);
    expect(zxids).toEqual(times(6, (i) => zxids[0] + i));
    expect(zxids[0]).toBeGreaterThan(makeZxid(MAX_EPOCH - 20, 0));
    snapshotAll(cluster);
    powerCycle(cluster);
    for (const member of cluster.members) {
      for (const [i, client] of clients.entries()) {
        const { ephemeralOwner, czxid } = must(cluster.move(client, member), requests.exists(`/${client.name}`));
        expect([client.sessionId, ephemeralOwner, czxid]).toEqual([ids[i], ids[i], zxids[i]]);
      }
    }
  });

  test('a member stops rather than use an epoch whose zxids a Number cannot hold', () => {
    expect(() => startedAt(MAX_EPOCH).settle()).toThrow('zxids are exact');
  });
});
