import { requests } from '@rookery/harness';
import { AddWatchMode, Code, CreateMode, DEFAULT_MAX_FRAME_BYTES, FROM_NOW, Perm } from '@rookery/protocol';
import { extensions, SimCluster } from '@rookery/sim';
import { describe, expect, test, vi } from 'vitest';
import { EPHEMERAL, must, times } from '../support/simulated.js';

const MIB = 2 ** 20;
const NOW = { zxid: FROM_NOW, ordinal: 0 };

function served(options = {}) {
  const cluster = SimCluster.start({ voters: 1, nodes: ['/n'], ...options });
  const member = cluster.leader();
  return { cluster, member, client: cluster.connect(member), other: cluster.connect(member) };
}

const digests = (count: number, user = 'u') =>
  times(count, (i) => ({ perms: Perm.All, scheme: 'digest', id: `${user}${i}:x` }));

test('a frame of jute.maxbuffer bytes is taken, and a longer one is refused on its length alone', () => {
  const { cluster, member, client } = served();
  const SET_DATA_BYTES = 22;
  must(client, requests.setData('/n', Buffer.alloc(DEFAULT_MAX_FRAME_BYTES - SET_DATA_BYTES)));
  client.connection.write(Buffer.from('00100000', 'hex'));
  cluster.runUntil(() => client.state === 'disconnected', 10);
  expect(member.logged.at(-1)!.fields.reason).toBe('a frame of 1048576 bytes is outside the limit of 1048575');
});

test.each([
  ['getChildren', requests.getChildren('/n'), '/n'],
  ['multiRead', requests.multiRead([requests.getChildren('/n')]), '/n'],
  ['multi', requests.multi(times(25, () => requests.setData('/n', ''))), undefined],
])('a reply to %s that is larger than jute.maxbuffer is sent, and logged', (_, request, path) => {
  const { member, client } = served({ maxFrameBytes: 1024 });
  for (let i = 0; i < 3; i++) must(client, requests.create(`/n/${i}`.padEnd(500, 'x')));
  must(client, request);
  const fields = { opcode: request.op, path, bytes: expect.toSatisfy((bytes) => bytes > 1024) };
  expect(member.logged.at(-1)).toMatchObject({ message: 'a reply is larger than jute.maxbuffer', fields });
});

test('a multiRead is refused past 16 MiB of results', () => {
  const { client } = served();
  must(client, requests.setData('/n', Buffer.alloc(1_000_000)));
  const codeFor = (count: number) => client.ask(requests.multiRead(times(count, () => requests.getData('/n')))).code;
  expect([codeFor(16), codeFor(50_000)]).toEqual([Code.Ok, Code.BadArguments]);
  expect(codeFor(19)).toBe(Code.BadArguments);
});

test('an ACL has 4,096 entries at most', () => {
  const { client } = served();
  const codeFor = (count: number) => client.ask(requests.create(`/${count}`, '', { acl: digests(count) })).code;
  expect([codeFor(4096), codeFor(4097)]).toEqual([Code.Ok, Code.InvalidAcl]);
});

test("a connection's identities take 16 KiB at most", () => {
  const { cluster, client } = served();
  const codeFor = (user: string) => client.ask(requests.auth('digest', `${user.repeat(8000)}:secret`)).code;
  expect(['a', 'b', 'c'].map(codeFor)).toEqual([Code.Ok, Code.Ok, Code.AuthFailed]);
  cluster.runUntil(() => client.state === 'disconnected', 10);
});

test('a multi fails whole if its auth entries would expand to more than 65,536', () => {
  const { client } = served();
  for (let i = 0; i < 400; i++) must(client, requests.auth('digest', `${i}:`));
  const acl = [{ perms: Perm.All, scheme: 'auth', id: '' }];
  const failure = (count: number) => {
    const creates = times(count, (i) => requests.create(`/n/${count}-${i}`, '', { acl }));
    return must(client, requests.multi(creates)).find(({ code }) => code !== Code.Ok)?.code;
  };
  expect([failure(160), failure(2000)]).toEqual([undefined, Code.BadArguments]);
  expect(must(client, requests.getChildren('/n'))).toHaveLength(160);
});

test('a multi fails whole if its ACLs would add 64 MiB to the log', () => {
  const { client } = served();
  must(client, requests.auth('digest', `${'u'.repeat(16_000)}:secret`));
  const creates = times(4400, (i) => requests.create(`/n/${i}`, '', { acl: [{ perms: i, scheme: 'auth', id: '' }] }));
  const results = must(client, requests.multi(creates));
  expect(results.findIndex(({ code }) => code === Code.BadArguments)).toSatisfy((step) => step > 4000);
  expect(must(client, requests.getChildren('/n'))).toEqual([]);
});

test('an ACL of many networks is gone through once for a multi, and still decides', () => {
  const { member, client } = served();
  const networks = times(100, (i) => ({ perms: Perm.All, scheme: 'ip', id: `10.0.${i}.0/24` }));
  must(client, requests.setAcl('/n', [...networks, { perms: Perm.Read, scheme: 'ip', id: '127.0.0.1' }]));
  const { tree } = member.replica.state;
  const scans = vi.spyOn(tree.acl(tree.find('/n')).grants.networks, Symbol.iterator);
  const steps = [...times(50, () => requests.check('/n')), requests.setData('/n', '')];
  expect(must(client, requests.multi(steps)).map(({ code }) => code)).toEqual([
    ...times(50, () => Code.Ok),
    Code.NoAuth,
  ]);
  expect(scans).toHaveBeenCalledOnce();
});

describe('past the memory for watches and feeds', () => {
  const longPath = (i: number) => `/${i}`.padEnd(5000, 'p');

  test.each([
    ['watches', (i) => requests.exists(longPath(i), true)],
    ['recursive watches', (i) => requests.addWatch(longPath(i), AddWatchMode.PersistentRecursive)],
    ['feeds', (i) => extensions.fetchChanges(i, longPath(i), NOW)],
  ])('the connection with the most %s is closed, and not the one that asks', (_, request) => {
    const { cluster, member, client, other } = served({ maxWatchBytes: MIB });
    for (let i = 0; i < 80; i++) client.ask(request(i));
    expect(client.state).toBe('connected');
    for (let i = 0; i < 40; i++) other.ask(request(1000 + i));
    expect([client.state, other.state]).toEqual(['disconnected', 'connected']);
    expect(member.logged.map(({ fields }) => fields.reason)).toContainEqual(
      expect.stringMatching(/memory for watches/),
    );

    other.disconnect();
    const next = cluster.connect(member);
    for (let i = 0; i < 80; i++) next.ask(request(i));
    expect(next.state).toBe('connected');
  });

  test('a watch on a path of over 16,383 characters counts 1 MiB', () => {
    const { cluster, client } = served({ maxWatchBytes: MIB });
    client.ask(requests.exists('/'.padEnd(16_383, 'p'), true));
    client.send(requests.exists('/'.padEnd(16_384, 'p'), true));
    cluster.runUntil(() => client.state === 'disconnected', 10);
  });

  test('a watch that fires gives its memory back', () => {
    const { client } = served({ maxWatchBytes: 10_000 });
    for (let i = 0; i < 200; i++) {
      must(client, requests.getData('/n', true));
      must(client, requests.setData('/n', ''));
    }
    expect(client.events).toHaveLength(200);
  });
});

test("a departed client's watches are let go in slices", () => {
  const { cluster, member, client } = served();
  const watchCount = () => member.replica.status().watches;
  must(client, requests.setWatches(0, { exist: times(50_000, (i) => `/${i}`) }));
  client.disconnect();
  cluster.runUntil(() => watchCount() < 50_000);
  expect(watchCount()).toBeGreaterThan(25_000);
  cluster.runUntil(() => watchCount() === 0, 100);
});

test('a connection has 10,000 feeds at most', () => {
  const { cluster, client } = served();
  const calls = times(10_001, (i) => client.send(extensions.fetchChanges(i, '/n', NOW)));
  cluster.runUntil(() => !calls.at(-1)!.isPending);
  expect(calls.slice(-2).map(({ reply }) => reply!.code)).toEqual([Code.Ok, Code.BadArguments]);
});

test('a session remembers 4,096 outcomes, and an older request is not run again', () => {
  const { cluster, client } = served();
  const write = (id: number) => extensions.once(id, 0, requests.setData('/n', ''));
  const calls = times(4097, (i) => client.send(write(i + 1)));
  cluster.runUntil(() => !calls.at(-1)!.isPending);
  expect(client.ask(write(1)).code).toBe(Code.OutcomeUnknown);
  expect(must(client, write(2)).version).toBe(2);
  expect(must(client, requests.exists('/n')).version).toBe(4097);
});

test('a session remembers 16 MiB of outcomes', () => {
  const { client } = served();
  const codeFor = (id: number) => client.ask(extensions.once(id, 0, requests.sync('/'.padEnd(1_000_000)))).code;
  times(17, (i) => codeFor(i + 1));
  expect([codeFor(1), codeFor(2)]).toEqual([Code.OutcomeUnknown, Code.Ok]);
});

const fill = (client, count, options = {}) =>
  must(client, requests.multi(times(count, (i) => requests.create(`/n/${i}`, '', options))));

test('a recursive delete removes 10,000 nodes to a txn', () => {
  const { client } = served();
  fill(client, 10_001);
  const steps = times(2, () => must(client, extensions.deleteRecursive('/n')));
  expect(steps).toEqual([
    { deleted: 10_000, done: false },
    { deleted: 2, done: true },
  ]);
});

test.each([
  [10_000, 1],
  [10_001, 6],
])('a close removes %i ephemerals in %i txns', (count, txns) => {
  const { client, other } = served();
  fill(client, count, EPHEMERAL);
  const { lastZxidSeen } = client;
  expect(client.ask(requests.closeSession()).zxid).toBe(lastZxidSeen + txns);
  expect(must(other, requests.getChildren('/n'))).toEqual([]);
});

test.each([10, 600])("another client's write goes between the steps of a long close (paths of %i bytes)", (bytes) => {
  const { cluster, member, client, other } = served();
  const create = () => requests.create('/n/'.padEnd(bytes, 'n'), '', { mode: CreateMode.EphemeralSequential });
  times(16, () => must(client, requests.multi(times(1000, create))));
  client.send(requests.closeSession());
  cluster.runUntil(() => member.replica.state.tree.ephemeralCount < 16_000);
  expect(must(other, requests.setData('/n', '')).numChildren).toBeGreaterThanOrEqual(8000);
});
