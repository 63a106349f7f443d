import { Code, CreateMode, Op, Perm } from '@rookery/protocol';
import { expect, test } from 'vitest';
import { Caller, SnapshotCapture } from './index.js';
import { Machine, reload, zk } from './testing/machine.js';
import { MAX_HASHED_CHARS, TextMap } from './text-map.js';

const long = (end: number | string) => `/${'x'.repeat(MAX_HASHED_CHARS)}${end}`;

/** How many keys that V8 cannot hash were put in any map or set. Each would be compared with all of its length. */
function countUnhashedKeys(run: () => void): number {
  let count = 0;
  const undo = [[Map.prototype, 'set'] as const, [Set.prototype, 'add'] as const].map(([prototype, name]) => {
    const original = prototype[name];
    prototype[name] = function (key, value) {
      if (typeof key === 'string' && key.length > MAX_HASHED_CHARS) count++;
      return original.call(this, key, value);
    };
    return () => (prototype[name] = original);
  });
  try {
    run();
  } finally {
    for (const restore of undo) restore();
  }
  return count;
}

test('a text map tells long keys apart', () => {
  const map = new TextMap<number>();
  for (const [value, key] of [long(1), long(2), 'short', long(3), long(1)].entries()) map.set(key, value);
  map.delete(long(2));
  expect([map.size, map.get(long(1)), map.get(long(2)), map.get('short')]).toEqual([3, 4, undefined, 2]);
  expect(map.keys()).toEqual(['short', long(1), long(3)]);
  expect([...map].map(([, value]) => value)).toEqual([2, 4, 3]);
});

test('no large ACL is the key of a map, and each is stored once and still decides', () => {
  const machine = new Machine();
  const aclOf = (i: number) => [
    { perms: Perm.Read, scheme: 'world', id: 'anyone' },
    ...Array.from({ length: 10 }, (_, user) => ({ perms: Perm.All, scheme: 'sasl', id: long(`${i}-${user}`) })),
  ];
  const user = (i: number) => new Caller(['ip:127.0.0.1', `sasl:${long(`${i}-3`)}`], false);
  const { acls } = machine.state.tree;
  const before = acls.bytes;
  const unhashed = countUnhashedKeys(() => {
    machine.write(zk.multi([0, 1, 2].map((i) => zk.create(`/${i}`, '', { acl: aclOf(i % 2) }))));
    const codes = [0, 1].map((i) => machine.write(zk.setData('/2', ''), { caller: user(i) }).code);
    expect(codes).toEqual([Code.Ok, Code.NoAuth]);
    expect(machine.read(zk.getAcl('/1'), reload(new SnapshotCapture(machine.state))).value.acl).toEqual(aclOf(1));
  });
  expect(unhashed).toBe(0);
  expect(Math.floor((acls.bytes - before) / (10 * MAX_HASHED_CHARS))).toBe(2);
  machine.write(zk.multi([0, 1, 2].map((i) => zk.remove(`/${i}`))));
  expect(acls.bytes).toBe(before);
});

test('no long path is the key of a map, in writes, quotas or recursive deletes', () => {
  const machine = new Machine();
  const quota = `/zookeeper/quota${long(0)}`;
  const deleteAll = zk.raw(
    Op.DeleteRecursive,
    (out) => out.string(long(0)),
    (reply) => reply.int(),
  );
  const unhashed = countUnhashedKeys(() => {
    for (const path of [long(0), `${long(0)}/a`, quota, `${quota}/zookeeper_stats`]) machine.prepare(zk.create(path));
    machine.prepare(zk.create(`${quota}/zookeeper_limits`, 'count=1'));
    machine.seal();
    machine.prepare(zk.create(`${long(0)}/b`, '', { mode: CreateMode.Ephemeral }));
    expect(machine.write(deleteAll).value).toBe(3);
  });
  expect(unhashed).toBe(0);
});
