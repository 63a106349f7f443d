import { Code, CreateMode, isWithin, Op } from '@rookery/protocol';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CloseReason, Draft, Pending, SessionClose, SnapshotCapture, valueOf } from '../index.js';
import { Machine, reload, zk } from '../testing/machine.js';

const limitsOf = (root) => `/zookeeper/quota${root}/zookeeper_limits`;
const statsOf = (root) => `/zookeeper/quota${root}/zookeeper_stats`;
const setQuota = (root, limits) => [zk.create(limitsOf(root), limits), zk.create(statsOf(root), 'count=0,bytes=0')];
const usage = (machine, root, state?) => machine.read(zk.getData(statsOf(root)), state).value?.data.toString();

function elect(machine, enforcesHardLimits = true) {
  const reports = [];
  machine.apply();
  machine.draft = new Draft(new Pending(machine.state.tree), {
    enforcesHardLimits,
    report: (one) => reports.push(one),
  });
  return reports;
}

function endSession(draft) {
  draft.batch.openSession(1n, 1000, 1, Buffer.alloc(16));
  new SessionClose(1n, CloseReason.Expired).prepare(draft);
  return Code.Ok;
}

function machineWith(limits, enforces?) {
  const machine = new Machine();
  machine.write(zk.multi([zk.create('/a', 'xy'), zk.create('/zookeeper/quota/a'), ...setQuota('/a', limits)]));
  return { machine, reports: elect(machine, enforces) };
}

test('a hard count limit counts writes in flight, and only its own subtree', () => {
  const { machine } = machineWith('count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=3');
  const create = (path) => machine.prepare(zk.create(path)).code;
  expect(['/a/1', '/a/1/2', '/a/3', '/ab'].map(create)).toEqual([Code.Ok, Code.Ok, Code.QuotaExceeded, Code.Ok]);
  machine.prepare(zk.remove('/a/1/2'));
  expect(['/a/3', '/a/4'].map(create)).toEqual([Code.Ok, Code.QuotaExceeded]);
  machine.apply();
  expect(usage(machine, '/a')).toBe('count=3,bytes=2');
});

test("a hard byte limit counts a multi's earlier steps, and a multi that fails costs nothing", () => {
  const { machine } = machineWith('byteHardLimit=10');
  const codes = (...steps) => machine.write(zk.multi(steps)).value.map(({ code }) => code);
  expect(codes(zk.create('/a/1', '12345'), zk.create('/a/2', '1234'))).toEqual([Code.Ok, Code.QuotaExceeded]);
  expect(usage(machine, '/a')).toBe('count=1,bytes=2');
  expect(codes(zk.create('/a/1', '12345'), zk.setData('/a', null), zk.create('/a/2', '12345'))).toEqual([0, 0, 0]);
  expect(machine.write(zk.setData('/a', 'x')).code).toBe(Code.QuotaExceeded);
  machine.write(zk.remove(limitsOf('/a')));
  expect(machine.write(zk.setData('/a', 'x')).code).toBe(Code.Ok);
});

test.each([
  ['a soft limit', 'count=1', true],
  ['a hard limit that is not enforced', 'countHardLimit=1', false],
])('%s is reported once, and refuses nothing', (_, limits, enforces) => {
  const { machine, reports } = machineWith(limits, enforces);
  for (const path of ['/a/1', '/a/2']) expect(machine.write(zk.create(path)).code).toBe(Code.Ok);
  expect(reports).toEqual([{ path: '/a', measure: 'count', wanted: 2, limit: 1, isRefused: false }]);
});

test('limits that cannot be read are refused, and usage cannot be forged', () => {
  const { machine } = machineWith('countHardLimit=1');
  expect(machine.write(zk.setData(limitsOf('/a'), 'countHardlimit=5')).code).toBe(Code.BadArguments);
  machine.write(zk.setData(statsOf('/a'), 'count=0,bytes=0'));
  expect(usage(machine, '/a')).toBe('count=1,bytes=2');
  expect(machine.write(zk.create('/a/1')).code).toBe(Code.QuotaExceeded);
});

test('stats nodes that came out of date from elsewhere are put right', () => {
  const { machine } = machineWith('count=5');
  machine.txn(
    (draft) => (draft.setUsage(statsOf('/a'), draft.node(statsOf('/a')), valueOf(Buffer.from('stale'))), Code.Ok),
  );
  elect(machine);
  expect(usage(machine, '/a')).toBe('stale');
  machine.txn((draft) => (draft.quotas.republish(), Code.Ok));
  machine.apply();
  expect(usage(machine, '/a')).toBe('count=1,bytes=2');
});

test('whatever happens, stats nodes equal a recount, in the tree and in its snapshot', () => {
  const roots = ['/a', '/a/b'];
  const path = fc.constantFrom('/a', '/a/b', '/a/b/c', '/a/b/d', '/a/e', '/ab');
  const root = fc.constantFrom(...roots);
  const data = fc.option(fc.string({ maxLength: 6 }));
  const mode = fc.constantFrom(CreateMode.Persistent, CreateMode.Persistent, CreateMode.Ephemeral);
  const steps = fc.oneof(
    { weight: 4, arbitrary: fc.tuple(path, data, mode).map(([at, text, mode]) => [zk.create(at, text, { mode })]) },
    fc.tuple(path, data).map(([at, text]) => [zk.setData(at, text)]),
    path.map((at) => [zk.remove(at)]),
    root.map((at) => setQuota(at, 'byteHardLimit=12')),
    root.map((at) => [zk.remove(limitsOf(at)), zk.remove(statsOf(at))]),
  );
  const deleteAll = (at) =>
    zk.raw(
      Op.DeleteRecursive,
      (writer) => writer.string(at),
      () => {},
    );
  const write = (request) => (machine) => machine.prepare(request);
  const event = fc.oneof(
    {
      weight: 10,
      arbitrary: fc
        .array(steps, { minLength: 1, maxLength: 2, size: 'xsmall' })
        .map((all) => write(zk.multi(all.flat()))),
    },
    path.map((at) => write(deleteAll(at))),
    fc.constantFrom(
      elect,
      (machine) => machine.seal(),
      (machine) => machine.apply(),
      (machine) => machine.txn(endSession),
    ),
  );
  let compared = 0;
  const property = fc.property(fc.array(event, { minLength: 40, maxLength: 80 }), (events) => {
    const machine = new Machine();
    for (const at of roots) machine.write(zk.create(`/zookeeper/quota${at}`));
    elect(machine);
    for (const happen of events) happen(machine);
    machine.apply();
    const reloaded = reload(new SnapshotCapture(machine.state));
    for (const at of roots.filter((one) => usage(machine, one) !== undefined)) {
      const nodes = machine.dump().filter((node) => isWithin(node.path, at));
      const recount = `count=${nodes.length},bytes=${nodes.reduce((sum, { stat }) => sum + stat.dataLength, 0)}`;
      expect([usage(machine, at), usage(machine, at, reloaded)]).toEqual([recount, recount]);
      compared++;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 80 });
  expect(compared).toBeGreaterThan(10);
});

/** A chain of nodes /d/d/..., with a place for a quota on each, and leaves at its end. */
function chain(levels, leaves) {
  const machine = new Machine();
  const roots = Array.from({ length: levels }, (_, i) => '/d'.repeat(i + 1));
  machine.write(zk.multi(roots.flatMap((root) => [zk.create(root), zk.create(`/zookeeper/quota${root}`)])));
  const fill = () =>
    machine.write(zk.multi(Array.from({ length: leaves }, (_, i) => zk.create(`${roots.at(-1)}/${i}`, 'x'))));
  return { machine, roots, fill };
}

function countSteps({ state: { tree } }) {
  const next = tree.children.next.bind(tree.children);
  const counter = { steps: 0 };
  tree.children.next = (parent, child) => (counter.steps++, next(parent, child));
  return counter;
}

test('quotas walk no large subtree, when they are set or after an election', () => {
  const { machine, roots, fill } = chain(30, 3000);
  fill();
  const counter = countSteps(machine);
  machine.write(zk.multi(roots.flatMap((root) => setQuota(root, 'count=9999'))));
  expect(counter.steps).toBeLessThan(1000);
  elect(machine);
  counter.steps = 0;
  machine.write(zk.create(`${roots.at(-1)}/last`));
  expect(counter.steps).toBeLessThan(1000);
  expect(roots.map((root) => usage(machine, root))).toEqual(roots.map((_, i) => `count=${3031 - i},bytes=3000`));
});

test('a quota is refused on too large a subtree, and kept on one that grows so large', () => {
  const { machine, roots, fill } = chain(2, 200);
  const electWithBound = () => {
    machine.draft = new Draft(new Pending(machine.state.tree), {
      enforcesHardLimits: true,
      report() {},
      maxSurveyed: 100,
    });
  };
  machine.write(zk.multi(setQuota(roots[1], 'count=9999')));
  fill();
  electWithBound();
  const counter = countSteps(machine);
  expect(machine.write(zk.create(limitsOf(roots[0]), 'count=5')).code).toBe(Code.BadArguments);
  expect(counter.steps).toBeLessThan(110);
  expect(machine.write(zk.setData(limitsOf(roots[1]), 'countHardLimit=201')).code).toBe(Code.Ok);
  expect(machine.write(zk.create('/d/d/last')).code).toBe(Code.QuotaExceeded);
  expect(machine.write(zk.multi([zk.create('/zookeeper/quota/e'), ...setQuota('/e', 'count=5')])).value[1].code).toBe(
    Code.Ok,
  );
});
