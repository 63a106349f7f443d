import { CreateMode } from '@rookery/protocol';
import { expect, test, vi } from 'vitest';
import { CloseReason, SessionClose } from '../index.js';
import { Machine, zk } from '../testing/machine.js';

const pathsFrom = (from: number, to: number) => Array.from({ length: to - from }, (_, i) => `/e${from + i}`);
const createAll = (paths: string[]) => zk.multi(paths.map((at) => zk.create(at, '', { mode: CreateMode.Ephemeral })));
const removeAll = (paths: string[]) => zk.multi(paths.map((at) => zk.remove(at)));

test("a search of a session's ephemerals that outlasts deletes gives the rest in order, and no other session's", () => {
  const machine = new Machine();
  const { ephemerals, paths } = machine.state.tree;
  machine.write(createAll(pathsFrom(0, 100)));
  const search = ephemerals.of(1n);
  search.next();
  machine.write(removeAll([...pathsFrom(1, 90), '/e95']));
  machine.write(createAll(pathsFrom(100, 103)), { sessionId: 2n });
  const rest = [...pathsFrom(90, 95), ...pathsFrom(96, 100)];
  expect([...search].map((node) => paths.path(node))).toEqual(rest);
  expect([...ephemerals.of(1n)].map((node) => paths.path(node))).toEqual(['/e0', ...rest]);
  expect([ephemerals.countOf(1n), ephemerals.countOf(2n), ephemerals.count]).toEqual([10, 3, 13]);
});

test('a close does not look its ephemerals up by path', () => {
  const machine = new Machine();
  const { tree } = machine.state;
  machine.txn((draft) => (draft.batch.openSession(1n, 1000, 1, Buffer.alloc(16)), 0));
  machine.write(createAll(pathsFrom(0, 100)));
  const finds = vi.spyOn(tree, 'find');
  machine.txn((draft) => (new SessionClose(1n, CloseReason.Expired).prepare(draft), 0));
  expect(finds.mock.calls).toEqual([['/']]);
  machine.apply();
  expect(tree.ephemerals.count).toBe(0);
});
