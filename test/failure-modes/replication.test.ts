import { requests } from '@rookery/harness';
import { Code, counterOf, epochOf, MAX_COUNTER, Perm } from '@rookery/protocol';
import { DISK_OPERATIONS, SimCluster } from '@rookery/sim';
import { describe, expect, test } from 'vitest';
import {
  createEach,
  EPHEMERAL,
  must,
  powerCycle,
  SEQUENTIAL,
  SNAPSHOTS_ONLY,
  snapshotAll,
  times,
  timesLogged,
} from '../support/simulated.js';

const nodes = ['/n'];
const SEEDS = [1, 2, 3];

describe('R1: a power cut loses nothing', () => {
  test.each(SEEDS)('that followers caught up on and served, even without their leader (seed %i)', (seed) => {
    const cluster = SimCluster.start({ voters: 5, seed, nodes });
    const old = cluster.leader();
    const [ahead, other, ...lagging] = cluster.followers();
    cluster.crash(...lagging);
    const names = createEach(cluster.connect(old), '/n', 10);
    cluster.crash(old, other);
    for (const { disk } of lagging) disk.delayMs = 40;
    cluster.restart(...lagging);
    cluster.runUntil(() => lagging[0].isReady);
    expect(cluster.leader()).toBe(ahead);
    expect(must(cluster.connect(lagging[0]), requests.getChildren('/n'))).toEqual(names);

    for (const member of cluster.members) cluster.powerCut(member);
    expect(lagging.map((member) => member.hasLogged(names.at(-1)!))).toEqual([true, true]);
    cluster.restart(other, ...lagging);
    cluster.settle();
    expect(cluster.agreedChildren('/n')).toEqual(names);
  });

  test('that a single server has just acknowledged', () => {
    const cluster = SimCluster.start({ voters: 1, nodes, diskDelayMs: 40 });
    const names = createEach(cluster.connect(cluster.leader()), '/n', 3);
    powerCycle(cluster);
    expect(cluster.agreedChildren('/n')).toEqual(names);
  });
});

describe('R2: a new epoch on disk', () => {
  function lagging() {
    const cluster = SimCluster.start({ nodes });
    const old = cluster.leader();
    const [behind, ahead] = cluster.followers();
    cluster.crash(behind);
    const names = createEach(cluster.connect(old), '/n', 5);
    cluster.crash(old);
    return { cluster, old, behind, ahead, names };
  }

  test('does not let a member win without the history that goes with it', () => {
    const { cluster, old, behind, ahead, names } = lagging();
    behind.disk.hang('write');
    cluster.restart(behind);
    cluster.runUntil(() => behind.process!.storage.isDoing('write'));
    cluster.powerCut(behind);
    cluster.crash(ahead);
    expect(behind.disk.ballot.epoch).toBeGreaterThan(old.disk.ballot.epoch);
    expect(behind.hasLogged(names[0])).toBe(false);
    behind.disk.mend();
    cluster.restart(behind, old);
    expect(cluster.leader()).toBe(old);
    cluster.settle();
    expect(cluster.agreedChildren('/n')).toEqual(names);
  });

  test.each(['dropped', 'kept', 'failed'] as const)('that is %s midway does not block the next start', (fate) => {
    const { cluster, behind, names } = lagging();
    if (fate === 'failed') behind.disk.fail('ballot');
    cluster.restart(behind);
    cluster.runUntil(() => behind.process!.storage.isDoing('ballot'));
    expect(cluster.findLeader()).toBeUndefined();
    if (fate === 'failed') cluster.runUntil(() => !behind.isUp);
    else cluster.powerCut(behind, fate);
    behind.disk.mend();
    cluster.restart(behind);
    cluster.settle();
    expect(cluster.agreedChildren('/n')).toEqual(names);
  });
});

test.each(['succeeds', 'fails'])('R3: after a truncation that %s, cut txns stay gone and new ones stay', (outcome) => {
  const cluster = SimCluster.start({ nodes });
  const old = cluster.leader();
  const client = cluster.connect(old);
  cluster.settle();
  cluster.partition([old]);
  client.send(requests.create('/n/cut'));
  cluster.runUntil(() => old.hasLogged('/n/cut'));
  cluster.powerCut(old);
  cluster.run(5000);
  cluster.heal();
  const before = createEach(cluster.connect(cluster.leader()), '/n', 3);
  if (outcome === 'fails') {
    old.disk.fail('write');
    cluster.restart(old);
    cluster.runUntil(() => !old.isUp);
    old.disk.mend();
  }
  cluster.restart(old);
  cluster.settle();
  const after = createEach(cluster.connect(old), '/n', 3);
  powerCycle(cluster);
  expect(old.hasLogged('/n/cut')).toBe(false);
  expect(cluster.agreedChildren('/n')).toEqual([...before, ...after]);
});

test.each(['power cut', 'broken link'])('R4: a %s at any step of a snapshot install leaves no hole', (fault) => {
  const outcomes = new Set();
  for (let steps = 0, stepsPastEnd = 0; stepsPastEnd < 4; steps++) {
    const cluster = SimCluster.start({ ...SNAPSHOTS_ONLY, nodes, seed: 7 });
    const [leader, member] = [cluster.leader(), cluster.follower()];
    cluster.crash(member);
    const oldZxid = member.disk.lastZxid;
    const writer = cluster.connect(leader);
    const names = createEach(writer, '/n', 5);
    snapshotAll(cluster);
    let isLoaded = true;
    const write = () => {
      writer.send(requests.create('/n/', '', SEQUENTIAL)).onReply = ({ value }) => {
        names.push(value.path.slice('/n/'.length));
        if (isLoaded) write();
      };
    };
    write();
    cluster.restart(member);
    cluster.runUntil(() => timesLogged(leader, 'sending a snapshot') > 0);
    const activity = () => DISK_OPERATIONS.filter((operation) => member.process!.storage.isDoing(operation)).join();
    for (let step = 0; step < steps; step++) {
      const before = activity();
      cluster.runUntil(() => activity() !== before);
    }
    if (timesLogged(member, "installed the leader's snapshot") > 0) stepsPastEnd++;
    if (fault === 'power cut') cluster.powerCut(member, 'torn');
    else cluster.breakLink(member, leader);
    outcomes.add(member.disk.lastZxid === oldZxid ? 'old' : 'new');
    isLoaded = false;
    cluster.restart(member);
    cluster.settle();
    names.push(...createEach(cluster.connect(member), '/n', 1));
    cluster.powerCut(member);
    cluster.restart(member);
    cluster.settle();
    expect(cluster.agreedChildren('/n')).toEqual(names);
  }
  expect(outcomes).toEqual(new Set(['old', 'new']));
});

test.each(SEEDS)('R5: a snapshot taken amid multis, sessions and ACL changes is one exact zxid (seed %i)', (seed) => {
  const cluster = SimCluster.start({ snapshotAfterBytes: 1, snapshotsRetained: 1, nodes, seed });
  const paths = times(8, (i) => `/n/${i}`);
  const writer = cluster.connect(cluster.follower());
  // Enough for several chunks, so that txns are applied between them.
  for (const path of paths) must(writer, requests.create(path, Buffer.alloc(200_000)));
  const member = cluster.leader();
  const kept = timesLogged(member, 'wrote a snapshot');
  let overlaps = 0;
  for (let i = 0; timesLogged(member, 'wrote a snapshot') < kept + 2; i++) {
    const visitor = cluster.newClient().moveTo(cluster.members[i % 3]);
    visitor.send(requests.create(`/n/e${i}`, '', EPHEMERAL));
    if (i % 2 === 0) visitor.send(requests.closeSession());
    writer.send(
      requests.setAcl(paths.at(-1 - (i % 8))!, [{ perms: Perm.All + 32 * i, scheme: 'world', id: 'anyone' }]),
    );
    must(
      writer,
      requests.multi([requests.setData(paths[i % 8], Buffer.alloc(200_000, i)), requests.create(`/n/m${i}`)]),
    );
    if (member.process!.storage.isDoing('chunk')) overlaps++;
  }
  expect(overlaps).toBeGreaterThan(0);
  cluster.crash(member);
  const { zxid } = member.disk.snapshots[0];
  expect(member.disk.floorZxid).toBe(zxid);
  cluster.restart(member);
  cluster.settle();
  const contents = cluster.members.map((each) => {
    const client = cluster.connect(each);
    const names = must(client, requests.getChildren('/n'));
    return names.map((name) => [name, must(client, requests.getAcl(`/n/${name}`))]);
  });
  cluster.settle();
  for (const [index, { replica }] of cluster.members.entries()) {
    expect(contents[index]).toEqual(contents[0]);
    expect([...replica.state.sessions.all()]).toEqual([...cluster.ledger.state.sessions.all()]);
    expect(replica.state.digest).toBe(cluster.ledger.state.digest);
  }
});

test('R6: the zxid counter rolls over into a new epoch, with a follower down across it', () => {
  const cluster = SimCluster.start({ openingCounter: MAX_COUNTER - 20, nodes });
  const [away, member] = cluster.followers();
  const client = cluster.connect(member);
  cluster.crash(away);
  const calls = times(50, () => client.send(requests.create2('/n/', '', SEQUENTIAL)));
  cluster.settle();
  const zxids = calls.map(({ reply }) => reply!.value!.stat!.czxid);
  expect(new Set(zxids.map(epochOf)).size).toBeGreaterThanOrEqual(3);
  expect(zxids.map(counterOf)).toContain(MAX_COUNTER);
  expect(Math.min(...zxids.map(counterOf))).toBeGreaterThan(MAX_COUNTER - 20);
  cluster.restart(away);
  cluster.settle();
  expect(cluster.agreedChildren('/n')).toEqual(times(50, (i) => String(i).padStart(10, '0')));
});

describe('R7: an empty member', () => {
  test.each(['new', 'repairing'] as const)('that starts as %s makes no quorum until it has synced', (dataStatus) => {
    const cluster = SimCluster.start({ nodes });
    const a = cluster.leader();
    const [b, c] = cluster.followers();
    cluster.crash(c);
    const names = createEach(cluster.connect(a), '/n', 3);
    cluster.crash(a);
    cluster.wipe(b, dataStatus);
    cluster.restart(b, c);
    expect(() => cluster.runUntil(() => cluster.findLeader() !== undefined, 30_000)).toThrow(/progress/);
    expect([b, c].map((member) => cluster.connect(member).state)).toEqual(['disconnected', 'disconnected']);

    cluster.restart(a);
    cluster.settle();
    cluster.crash(a);
    cluster.settle();
    expect(cluster.agreedChildren('/n')).toEqual(names);
  });

  test('founds an ensemble only together with every other', () => {
    const cluster = new SimCluster();
    cluster.restart(...cluster.members.slice(1));
    expect(() => cluster.runUntil(() => cluster.findLeader() !== undefined, 30_000)).toThrow(/progress/);
    cluster.restart(...cluster.members);
    cluster.settle();
    expect(cluster.agreedChildren('/')).toEqual(['zookeeper']);
  });
});

test.each([
  ['both ways', true, true],
  ['toward the follower', true, false],
  ['toward the leader', false, true],
])('R8: with one link cut %s, the leader stays and the odd one out drops its clients', (_, down, up) => {
  const cluster = SimCluster.start({ nodes });
  const leader = cluster.leader();
  const [odd, healthy] = cluster.followers();
  const { epoch } = leader.replica.consensus;
  const [stranded, writer] = [cluster.connect(odd), cluster.connect(healthy)];
  if (down) cluster.route(leader, odd).cut();
  if (up) cluster.route(odd, leader).cut();
  cluster.runUntil(() => stranded.state === 'disconnected', stranded.timeoutMs / 2);
  for (let second = 0; second < 20; second++) {
    createEach(writer, '/n', 1);
    cluster.run(1000);
  }
  cluster.heal();
  cluster.settle();
  expect(cluster.members.map(({ replica }) => replica.consensus.epoch)).toEqual([epoch, epoch, epoch]);
  expect(cluster.agreedChildren('/n')).toHaveLength(20);
});

test.each(['fail', 'hang'] as const)("R9: when the leader's log writes %s, the others take over", (fault) => {
  const cluster = SimCluster.start({ nodes });
  const [old, followers] = [cluster.leader(), cluster.followers()];
  const client = cluster.connect(followers[0], { timeoutMs: 30_000 });
  old.disk[fault]('write');
  const writes = times(3, () => (cluster.run(10), client.send(requests.create('/n/', '', SEQUENTIAL))));
  cluster.runUntil(() => !old.isLeading && followers.some((member) => member.isLeading), 6000);
  cluster.settle(followers);
  expect(writes.map(({ reply }) => reply?.code)).toEqual([Code.Ok, Code.Ok, Code.Ok]);
  expect(old.isUp).toBe(fault === 'hang');
  expect(old.isReady).toBe(false);
});

test.each(['stays cut off', 'is reached again'])(
  'R10: sync on a deposed leader that %s never shows the old value',
  (fate) => {
    const cluster = SimCluster.start({ nodes });
    const [old, followers] = [cluster.leader(), cluster.followers()];
    const reader = cluster.connect(old, { timeoutMs: 30_000 });
    cluster.pause(old);
    cluster.partition([old]);
    cluster.runUntil(() => followers.some((member) => member.isLeading));
    must(cluster.connect(cluster.leader()), requests.setData('/n', 'new'));
    const stale = reader.send(requests.getData('/n'));
    reader.send(requests.sync('/n'));
    const synced = reader.send(requests.getData('/n'));
    cluster.resume(old);
    cluster.runUntil(() => !stale.isPending);
    expect([old.isLeading, String(stale.reply!.value!.data)]).toEqual([true, '']);
    if (fate === 'is reached again') cluster.heal();
    cluster.runUntil(() => !synced.isPending);
    expect(synced.reply?.value?.data?.toString()).toBe(fate === 'stays cut off' ? undefined : 'new');
  },
);

test.each([1, 3])('a slow save of its own ballot does not use up a campaign (%i voters)', (voters) => {
  const cluster = SimCluster.start({ voters });
  const { epoch } = cluster.leader().replica.consensus;
  cluster.crash(...cluster.members);
  for (const member of cluster.members) member.disk.hang('ballot');
  cluster.restart(...cluster.members);
  cluster.run(2 * cluster.world.settings.electionTimeoutMs);
  for (const member of cluster.members) member.disk.mend();
  expect(cluster.leader().replica.consensus.epoch).toBe(epoch + 1);
});

test('a single server whose every write takes longer than an election timeout still leads', () => {
  const cluster = SimCluster.start({ voters: 1, diskDelayMs: 2000 });
  expect(cluster.leader().replica.consensus.epoch).toBe(1);
});

test.each(['chunk', 'install'] as const)('a member whose disk hangs in a snapshot %s lets its clients go', (hung) => {
  const cluster = SimCluster.start({ nodes, ...SNAPSHOTS_ONLY });
  const leader = cluster.leader();
  const [member, other] = cluster.followers();
  const client = cluster.connect(member, { timeoutMs: 40_000 });
  cluster.partition([member]);
  cluster.run(5000);
  snapshotAll(cluster, [leader, other]);
  member.disk.hang(hung);
  cluster.heal();
  const write = client.send(requests.create('/n/x'));
  cluster.runUntil(() => write.isLost, 10_000);
  member.disk.mend();
  cluster.settle();
  expect(member.isReady).toBe(true);
});

test.each([3, 5])('%i voters whose every write takes longer than an election timeout elect a leader', (voters) => {
  const cluster = SimCluster.start({ voters });
  for (const member of cluster.members) member.disk.delayMs = 2000;
  cluster.crash(cluster.leader());
  cluster.run(20_000);
  expect(cluster.members.filter(({ isReady }) => isReady)).toHaveLength(voters - 1);
});
