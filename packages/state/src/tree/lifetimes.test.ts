import { Code, CreateMode } from '@rookery/protocol';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SnapshotCapture } from '../index.js';
import { Machine, reload, zk } from '../testing/machine.js';

const TTL_MS = 40;
const NEVER_USED_MS = 25;
const KINDS = [{}, { mode: CreateMode.Container }, { mode: CreateMode.Ttl, ttlMs: TTL_MS }];

function isDue({ mode }, { mtime, numChildren, cversion }, time: number) {
  if (mode === undefined || numChildren > 0) return false;
  return mode === CreateMode.Ttl ? time - mtime > TTL_MS : cversion > 0 || time - mtime > NEVER_USED_MS;
}

test('the nodes that are due are those that a scan finds, in the tree and in its snapshot', () => {
  const machine = new Machine();
  const kinds = new Map<string, (typeof KINDS)[number]>();
  const paths = fc.tuple(fc.nat(15), fc.constantFrom('', '', '/child')).map(([name, rest]) => `/${name}${rest}`);
  const changes = fc.tuple(paths, fc.nat(2), fc.constantFrom(...KINDS));
  let foundDue = 0;
  for (const [step, [path, write, kind]] of fc.sample(changes, { seed: 1, numRuns: 1500 }).entries()) {
    const { code } = machine.write([zk.create(path, '', kind), zk.setData(path, ''), zk.remove(path)][write]);
    if (write === 0 && code === Code.Ok) kinds.set(path, kind);
    if (step % 20 !== 0) continue;
    const { time } = machine.draft;
    const scanned = machine.dump().filter((node) => isDue(kinds.get(node.path) ?? {}, node.stat, time));
    foundDue += scanned.length;
    for (const { tree } of [machine.state, reload(new SnapshotCapture(machine.state))]) {
      const due = [...tree.lifetimes.due(time, NEVER_USED_MS)].map((node) => tree.paths.path(node));
      expect(due.toSorted()).toEqual(scanned.map((node): string => node.path).toSorted());
    }
  }
  expect(foundDue).toBeGreaterThan(100);
});
