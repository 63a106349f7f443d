import { Code, CreateMode, Op, Perm } from '@rookery/protocol';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Caller, CloseReason, SessionClose, SnapshotCapture } from './index.js';
import { Machine, reload, zk } from './testing/machine.js';

const deleteRecursive = (path) =>
  zk.raw(
    Op.DeleteRecursive,
    (out) => out.string(path),
    (reply) => ({ deleted: reply.int(), done: reply.bool() }),
  );
const page = (path, after, limit) =>
  zk.raw(
    Op.GetChildrenPage,
    (out) => out.string(path).buffer(after).int(limit),
    (reply) => ({ names: reply.strings(), next: reply.buffer() }),
  );

const path = fc
  .array(fc.constantFrom('a', 'b', 'é'), { minLength: 1, maxLength: 3 })
  .map((names) => `/${names.join('/')}`);
// The lengths straddle the slabs' size classes.
const data = fc.option(
  fc.constantFrom(0, 1, 8, 9, 128, 129, 600, 16_384, 16_385, 200_000).map((n) => Buffer.alloc(n, n % 251)),
);
const step = fc.oneof(
  {
    weight: 3,
    arbitrary: fc.tuple(path, data, fc.constantFrom(0, 0, 0, 1, 2, 4)).map(([p, d, mode]) => zk.create(p, d, { mode })),
  },
  fc.tuple(path, data, fc.constantFrom(-1, 0, 1)).map(([p, d, version]) => zk.setData(p, d, version)),
  path.map((p) => zk.remove(p)),
);
const write = fc.oneof(
  { weight: 8, arbitrary: step },
  fc.array(step, { maxLength: 3 }).map(zk.multi),
  path.map(deleteRecursive),
);
const writes = fc.array(write, { maxLength: 60, size: 'max' });

test('writes give the same results whether or not the earlier ones have been applied', () => {
  fc.assert(
    fc.property(writes, fc.nat(9), (requests, every) => {
      const [eager, lazy] = [new Machine(), new Machine()];
      for (const [i, request] of requests.entries()) {
        expect(lazy.prepare(request)).toEqual(eager.write(request));
        if (i % (every + 1) === 0) lazy.seal();
        if (i % 17 === every) lazy.apply();
      }
      lazy.apply();
      expect(lazy.state.digest).toBe(eager.state.digest);
    }),
    { seed: 1, numRuns: 150 },
  );
});

test('a snapshot holds the state at its zxid, whatever is applied while it is read out', () => {
  const comparable = (nodes) => nodes.map((node) => ({ ...node, data: node.data?.toString('latin1') }));
  fc.assert(
    fc.property(writes, writes, (before, during) => {
      const machine = new Machine();
      for (const request of before) machine.write(request);
      const expected = comparable(machine.dump());
      const left = [...during];
      const loaded = reload(new SnapshotCapture(machine.state), () =>
        left.splice(0, 20).forEach((request) => machine.write(request)),
      );
      expect(comparable(machine.dump(loaded))).toEqual(expected);
    }),
    { seed: 2, numRuns: 100 },
  );
});

test('a loaded snapshot finds and links nodes whose names are not ASCII', () => {
  const machine = new Machine();
  const paths = ['/é', '/é/锁', '/é/锁/a', '/e', '/e/é'];
  machine.write(zk.multi(paths.map((path) => zk.create(path))));
  const loaded = reload(new SnapshotCapture(machine.state));
  const children = paths.map((path) => machine.read(zk.getChildren(path), loaded).value);
  expect(children).toEqual([['锁'], ['a'], [], ['é'], []]);
});

test('the digest tells apart states that differ in one value, ACL or path', () => {
  const digestAfter = (request) => {
    const machine = new Machine();
    machine.write(request);
    return machine.state.digest;
  };
  const acl = [{ perms: Perm.Read, scheme: 'world', id: 'anyone' }];
  const creates = [
    zk.create('/a', 'x'),
    zk.create('/a', 'y'),
    zk.create('/b', 'x'),
    zk.create('/a', 'x', { acl }),
    zk.create('/a', ''),
    zk.create('/a', null),
  ];
  expect(new Set(creates.map(digestAfter)).size).toBe(creates.length);
});

test('a recursive delete works in bounded steps, and gives back the memory', () => {
  const machine = new Machine();
  const emptyBytes = machine.state.tree.slabBytes;
  machine.prepare(zk.create('/big'));
  for (let i = 0; i < 25_000; i++) machine.prepare(zk.create(`/big/${i}`, Buffer.alloc(200)));
  machine.apply();
  const rows = machine.state.tree.idLimit;
  expect([1, 2, 3].map(() => machine.write(deleteRecursive('/big')).value)).toEqual([
    { deleted: 10_000, done: false },
    { deleted: 10_000, done: false },
    { deleted: 5001, done: true },
  ]);
  expect(machine.state.tree.slabBytes).toBe(emptyBytes);
  machine.write(zk.create('/again'));
  expect(machine.state.tree.idLimit).toBe(rows);
});

test('a recursive delete that meets a protected node deletes nothing', () => {
  const machine = new Machine();
  const acl = [{ perms: Perm.Read | Perm.Create, scheme: 'world', id: 'anyone' }];
  for (const request of [
    zk.create('/a'),
    zk.create('/a/open'),
    zk.create('/a/kept', '', { acl }),
    zk.create('/a/kept/x'),
  ])
    machine.write(request);
  expect(machine.write(deleteRecursive('/a')).code).toBe(Code.NoAuth);
  expect(machine.read(zk.getAllChildrenNumber('/a')).value).toBe(3);
});

test('a close takes pending ephemerals too, and no node that another has made in their place', () => {
  const machine = new Machine();
  const ephemeral = { mode: CreateMode.Ephemeral };
  machine.txn((draft) => (draft.batch.openSession(1n, 4000, 1, Buffer.alloc(16)), Code.Ok));
  machine.write(zk.create('/applied', '', ephemeral));
  machine.write(zk.create('/replaced', '', ephemeral));
  machine.prepare(zk.create('/pending', '', ephemeral));
  machine.prepare(zk.remove('/replaced'));
  machine.prepare(zk.create('/replaced', '', ephemeral), { sessionId: 2n });
  machine.txn((draft) => (new SessionClose(1n, CloseReason.Expired).prepare(draft), Code.Ok));
  machine.apply();
  expect(machine.read(zk.getChildren('/')).value).toEqual(['zookeeper', 'replaced']);
  expect(machine.state.sessions.size).toBe(0);
});

test('a close of several txns misses no ephemeral, whenever its pending creates are applied', () => {
  for (const appliedAfter of [0, 1, 3, 5, Infinity]) {
    const machine = new Machine();
    const creates = (prefix, length) =>
      zk.multi(Array.from({ length }, (_, i) => zk.create(`/${prefix}${i}`, '', { mode: CreateMode.Ephemeral })));
    machine.txn((draft) => (draft.batch.openSession(1n, 4000, 1, Buffer.alloc(16)), Code.Ok));
    machine.write(creates('applied', 11_000));
    for (const prefix of ['a', 'b', 'c']) {
      machine.prepare(creates(prefix, 4000));
      machine.seal();
    }
    const close = new SessionClose(1n, CloseReason.Expired);
    let [steps, isOver] = [0, false];
    while (!isOver) {
      machine.txn((draft) => ((isOver = close.prepare(draft)), Code.Ok));
      machine.seal();
      if (steps++ >= appliedAfter) machine.apply();
    }
    machine.apply();
    expect(steps).toBeGreaterThan(6);
    expect(machine.read(zk.getChildren('/')).value).toEqual(['zookeeper']);
    expect(machine.state.sessions.size).toBe(0);
  }
});

test('paging lists each lasting child once, though the last one seen is deleted and made again', () => {
  const machine = new Machine();
  machine.write(zk.multi([zk.create('/p'), ...['e', 'd', 'c', 'b', 'a'].map((name) => zk.create(`/p/${name}`))]));
  const first = machine.read(page('/p', null, 2)).value;
  machine.write(zk.multi([zk.remove('/p/d'), zk.create('/p/d')]));
  const rest = machine.read(page('/p', first.next, 10), reload(new SnapshotCapture(machine.state))).value;
  expect([first.names, rest.names, rest.next]).toEqual([['e', 'd'], ['c', 'b', 'a', 'd'], null]);
});

test.each([
  ['10.1.0.0/16', '10.1.200.3', Code.Ok],
  ['10.1.0.0/16', '10.2.0.1', Code.NoAuth],
  ['010.1.1.1', '10.1.1.1', Code.Ok],
  ['2001:db8::/32', '2001:db8:1::5', Code.Ok],
  ['0.0.0.0/0', '::1', Code.NoAuth],
])('the ip ACL %s answers a client at %s with %i', (id, address, code) => {
  const machine = new Machine();
  machine.write(zk.create('/guarded', '', { acl: [{ perms: Perm.All, scheme: 'ip', id }] }));
  expect(machine.read(zk.getData('/guarded'), machine.state, new Caller([`ip:${address}`], false)).code).toBe(code);
});
