import { isWithin } from '@rookery/protocol';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { SnapshotCapture } from '../index.js';
import { Machine, reload, zk } from '../testing/machine.js';
import { MIN_KEPT_CHILDREN } from './child-names.js';

const range = (from: number, to: number) => Array.from({ length: to - from }, (_, i) => from + i);

/** A parent /p, and what its listing should be. */
function family(count: number) {
  const machine = new Machine();
  const names = new Set<string>();
  let made = 0;
  const add = (more: number) => {
    const added = range(made, (made += more)).map(String);
    machine.write(zk.multi(added.map((name) => zk.create(`/p/${name}`))));
    for (const name of added) names.add(name);
  };
  const remove = (gone: string[]) => {
    machine.write(zk.multi(gone.map((name) => zk.remove(`/p/${name}`))));
    for (const name of gone) names.delete(name);
  };
  const check = () => expect(machine.read(zk.getChildren2('/p')).value.children.join()).toBe([...names].join());
  machine.write(zk.create('/p'));
  add(count);
  return { machine, names, add, remove, check };
}

test('a long listing is encoded once, and after that only near what has changed', () => {
  const { machine, add, remove, check } = family(3 * MIN_KEPT_CHILDREN);
  check();
  const encoded = vi.spyOn(machine.state.tree.paths, 'writePath');
  check();
  expect(encoded).not.toHaveBeenCalled();
  add(1);
  remove(['0', '5000']);
  check();
  expect(encoded.mock.calls.length).toBeLessThan(3000);
});

test('a long listing stays exact through creates and deletes, down to none and back', () => {
  const { names, add, remove, check } = family(MIN_KEPT_CHILDREN + 5);
  const changes = fc.tuple(fc.nat(8000), fc.constantFrom(1, 2, 1024, 2500), fc.nat(2), fc.boolean(), fc.boolean());
  check();
  for (const [from, count, stride, isReversed, lists] of fc.sample(changes, { seed: 1, numRuns: 40 })) {
    const gone = [...names].slice(from, from + count).filter((_, i) => i % (stride + 1) === 0);
    remove(isReversed ? gone.reverse() : gone);
    if (lists) check();
    add(gone.length);
  }
  check();
  remove([...names]);
  check();
  add(3);
  check();
});

test('counting descendants walks nothing', () => {
  const { machine } = family(500);
  const steps = vi.spyOn(machine.state.tree.children, 'next');
  expect(machine.read(zk.getAllChildrenNumber('/p')).value).toBe(500);
  expect(steps).not.toHaveBeenCalled();
});

test("each subtree's totals equal a recount, in the tree and in its snapshot", () => {
  const machine = new Machine();
  const parents = ['/a', '/a/b', '/a/b/c', '/d'];
  // Children that take the ids of deleted nodes come before their parents in a snapshot.
  machine.write(zk.multi(range(0, 150).map((i) => zk.create(`/early${i}`))));
  for (const parent of parents) machine.write(zk.create(parent, parent));
  machine.write(zk.multi(range(0, 150).map((i) => zk.remove(`/early${i}`))));
  const data = fc.option(fc.string({ maxLength: 9 }));
  const changes = fc.tuple(fc.constantFrom(...parents), fc.nat(50), fc.nat(50), fc.nat(2), data);
  for (const [parent, from, count, kind, text] of fc.sample(changes, { seed: 1, numRuns: 60 })) {
    const write = [zk.create, zk.setData, (path) => zk.remove(path)][kind]!;
    for (const i of range(from, from + count)) machine.write(write(`${parent}/${i}`, text));
    machine.write(zk.setData(parent, text));
    const nodes = machine.dump();
    for (const { tree } of [machine.state, reload(new SnapshotCapture(machine.state))]) {
      for (const root of ['/', ...parents]) {
        const within = nodes.filter(({ path }) => isWithin(path, root));
        const recount = [within.length - 1, within.reduce((sum, { stat }) => sum + stat.dataLength, 0)];
        expect([tree.totals.descendants(tree.find(root)), tree.totals.dataBytes(tree.find(root))]).toEqual(recount);
      }
    }
  }
});
