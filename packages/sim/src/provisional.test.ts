import { requests } from '@rookery/harness';
import { makeZxid, PASSWORD_BYTES } from '@rookery/protocol';
import { CloseReason, Draft, OutcomeWindow, Pending, State, valueOf } from '@rookery/state';
import { expect, test } from 'vitest';
import { SimCluster, type SimMember } from './index.js';
import { provisionalSnapshot } from './world/provisional.js';

interface Start {
  /** The data of the root, by which the test tells whose state won. */
  name: string;
  zxid: number;
  lastTxnZxid?: number;
  isPartial?: boolean;
  acceptedEpoch?: number;
  sessionIds?: bigint[];
  closing?: CloseReason;
}

function seed({ disk }: SimMember, start: Start) {
  const { name, zxid, lastTxnZxid = zxid, isPartial = false, acceptedEpoch = 3, sessionIds = [] } = start;
  const state = State.initial(0);
  const draft = new Draft(new Pending(state.tree));
  draft.begin(1, 0, 0);
  draft.setData('/', draft.node('/')!, valueOf(Buffer.from(name)));
  draft.finish(0);
  state.apply(draft.batch.take(), 1);
  for (const [index, id] of sessionIds.entries()) {
    const password = Buffer.alloc(PASSWORD_BYTES, 7);
    const window = new OutcomeWindow();
    state.sessions.put({
      id,
      password,
      timeoutMs: 40_000,
      member: 1,
      connectionZxid: index + 1,
      closing: start.closing,
      window,
    });
  }
  state.skipTo(zxid);
  disk.startFrom(provisionalSnapshot(state, lastTxnZxid, isPartial), acceptedEpoch);
}

/** Every member is down. One without a start has an empty disk. */
function clusterOf(starts: (Start | undefined)[], options = {}) {
  const cluster = new SimCluster({ voters: starts.length, ...options });
  for (const [index, start] of starts.entries()) if (start) seed(cluster.members[index]!, start);
  return cluster;
}

function bringUp(cluster: SimCluster, ...ids: number[]) {
  cluster.restart(...ids.map((id) => cluster.members[id - 1]!));
  cluster.runUntil(() => cluster.members.every((member) => !member.isUp || member.isReady));
  cluster.settle();
  return cluster.agreedData('/');
}

const at = (name: string, counter: number, more?: Partial<Start>): Start => ({
  name,
  zxid: makeZxid(3, counter),
  ...more,
});
const installs = (member: SimMember) => member.logged.filter(({ message }) => message.startsWith('installed')).length;
const SEEDS = [1, 2, 3, 4];

test.each(SEEDS)('a member that is behind takes the state of the one that is ahead (seed %i)', (seed) => {
  const cluster = clusterOf([at('behind', 5), at('ahead', 9), at('ahead', 9)], { seed });
  expect(bringUp(cluster, 1, 2, 3)).toBe('ahead');
  expect(cluster.members.map(installs)).toEqual([1, 0, 0]);
  expect(cluster.leader().replica.state.ensembleId).toMatch(/^stem-[0-9a-f]{16}$/);
});

test.each([64 << 20, 1])(
  'a late member gives up txns that were never committed (snapshots after %i)',
  (snapshotAfterBytes) => {
    const cluster = clusterOf([at('committed', 5), at('committed', 5), at('uncommitted', 9)], { snapshotAfterBytes });
    bringUp(cluster, 1, 2);
    cluster.connect(cluster.leader()).ask(requests.create('/new'));
    cluster.crash(...cluster.members);
    expect(bringUp(cluster, 1, 3)).toBe('committed');
    expect(cluster.agreedChildren('/')).toContain('new');
  },
);

test('states that differ at one zxid do not match', () => {
  const cluster = clusterOf([at('one', 5), at('two', 5), at('three', 5)]);
  expect(bringUp(cluster, 1, 2, 3)).toMatch(/one|two|three/);
  expect(cluster.members.map(installs).sort((a, b) => a - b)).toEqual([0, 1, 1]);
});

test.each(SEEDS)('of two that joined the same epoch, the one with more txns leads (seed %i)', (seed) => {
  const starts = [at('short', 0, { lastTxnZxid: makeZxid(2, 4) }), at('full', 0, { lastTxnZxid: makeZxid(2, 8) })];
  expect(bringUp(clusterOf([...starts, undefined], { seed }), 1, 2)).toBe('full');
});

test('a partial member votes only for a history that reaches as far, and never leads', () => {
  const cluster = clusterOf([at('partial', 9, { isPartial: true }), at('behind', 5), at('whole', 9)]);
  cluster.restart(...cluster.members.slice(0, 2));
  cluster.run(20_000);
  expect(cluster.findLeader()).toBeUndefined();
  cluster.crash(cluster.members[1]!);
  expect(bringUp(cluster, 3)).toBe('whole');
});

test.each(SEEDS)('new zxids are above an epoch that only one of the quorum accepted (seed %i)', (seed) => {
  const cluster = clusterOf([at('ahead', 9), at('behind', 5, { acceptedEpoch: 40 }), undefined], { seed });
  bringUp(cluster, 1, 2);
  expect(cluster.leader().replica.consensus.epoch).toBeGreaterThan(40);
});

test('empty members found nothing over the data of another, and one is filled by a quorum', () => {
  const alone = clusterOf([undefined, undefined, at('data', 5)]);
  alone.restart(...alone.members);
  alone.run(20_000);
  expect(alone.findLeader()).toBeUndefined();
  expect(bringUp(clusterOf([undefined, at('data', 5), at('data', 5)]), 1, 2, 3)).toBe('data');
});

test.each([
  ['after', 'belongs to ensemble'],
  ['before', 'founded empty'],
])('a member with data, linked %s the founding, does not follow a leader that was told to start empty', (when, why) => {
  const cluster = clusterOf([undefined, undefined, at('data', 5)]);
  const [empty, member] = [cluster.members.slice(0, 2), cluster.member(3)];
  for (const { disk } of empty) disk.ballot = { epoch: 9, votedFor: null, dataStatus: 'trusted' };
  cluster.restart(...empty);
  if (when === 'before') {
    cluster.restart(member);
    cluster.runUntil(() => empty.every((other) => member.process!.mesh.isLinkedTo(other)));
    cluster.pause(member);
  }
  cluster.settle(empty);
  cluster.restart(member);
  cluster.resume(member);
  cluster.run(5000);
  expect(member.linkLog.map(({ fields }) => fields.reason)).toContainEqual(expect.stringContaining(why));
  expect([member.isReady, member.replica.state.ensembleId]).toEqual([false, 'stem-']);
});

test('a provisional state is not served in read-only mode', () => {
  const cluster = clusterOf([at('uncommitted', 9), undefined, undefined], { readOnlyModeEnabled: true });
  cluster.restart(cluster.members[0]!);
  cluster.run(10_000);
  expect(cluster.connect(cluster.members[0]!, { readOnly: true }).state).toBe('disconnected');
});

test("a member keeps the entry that it has acknowledged on top of the leader's state, across a restart", () => {
  const cluster = clusterOf([at('same', 5), at('same', 5), at('ahead', 9)]);
  const pair = cluster.members.slice(0, 2);
  cluster.restart(...pair);
  cluster.runUntil(() => pair.every(({ disk }) => disk.entries.length > 0));
  cluster.crash(...pair);
  expect(bringUp(cluster, 1, 2, 3)).toBe('same');
  expect(pair.map(installs)).toEqual([0, 0]);
});

test("a state taken from a leader that committed nothing gives way to the next leader's", () => {
  const cluster = clusterOf([at('first', 7), at('behind', 5), at('second', 9)]);
  const [first, behind] = cluster.members as SimMember[];
  cluster.restart(first!, behind!);
  cluster.runUntil(() => installs(behind!) === 1);
  cluster.crash(first!, behind!);
  expect(bringUp(cluster, 2, 3)).toBe('second');
  // Its log holds the opening of its own epoch, on top of the state that lost.
  expect(first!.disk.entries).toHaveLength(1);
  expect(bringUp(cluster, 1)).toBe('second');
});

test.each(SEEDS)(
  "one leader's snapshot does not vouch for the next leader's state at the same zxid (seed %i)",
  (seed) => {
    const cluster = clusterOf([at('second', 7, { acceptedEpoch: 9 }), at('behind', 5), at('first', 7)], { seed });
    const [, behind, first] = cluster.members as SimMember[];
    cluster.restart(first!, behind!);
    cluster.runUntil(() => installs(behind!) === 1);
    cluster.crash(first!);
    expect(bringUp(cluster, 1)).toMatch(/first|second/);
  },
);

test('a new session never takes the id of an imported one', () => {
  const sessionIds = Array.from({ length: 20 }, (_, counter) => (1n << 56n) | BigInt(makeZxid(4, counter)));
  const cluster = clusterOf([at('data', 5, { sessionIds })]);
  bringUp(cluster, 1);
  const client = cluster.connect(cluster.leader());
  expect(sessionIds).toContain(client.sessionId & ~(7n << 53n));
  expect(sessionIds).not.toContain(client.sessionId);
  expect(cluster.leader().replica.state.sessions.size).toBe(21);
});

test('five members end in one state that holds the committed txns, whoever crashes during the first elections', () => {
  for (let seed = 1; seed <= Number(process.env['FUZZ_RUNS'] ?? 12); seed++) {
    const cluster = clusterOf([at('old', 3), at('old', 3), at('a', 5), at('b', 5), at('c', 9)], { seed });
    const { random } = cluster.world;
    for (let round = 0; round < 40; round++) {
      const member = cluster.members[random.below(5)]!;
      if (member.isUp) cluster.powerCut(member, 'torn');
      else cluster.restart(member);
      cluster.run(random.below(200));
      // The danger lies between an election and its first commit.
      const leader = cluster.findLeader();
      if (leader === undefined && cluster.members.filter(({ isUp }) => isUp).length < 3) continue;
      cluster.runUntil(
        () => cluster.findLeader() !== undefined || cluster.members.filter(({ isUp }) => isUp).length < 3,
      );
      cluster.run(random.next() * 25);
      if (random.chance(0.8)) cluster.crash(...cluster.members.filter(({ isLeading }) => isLeading));
    }
    expect(bringUp(cluster, 1, 2, 3, 4, 5), `seed ${seed}`).toMatch(/^[abc]$/);
  }
});

test('the many sessions of a restored state end in a few entries', () => {
  const sessionIds = Array.from({ length: 1200 }, (_, i) => BigInt(i + 1));
  const cluster = clusterOf([at('restored', 9, { sessionIds, closing: CloseReason.Expired })]);
  const [member] = cluster.members;
  cluster.restart(member);
  cluster.runUntil(() => member.isReady && member.replica.state.sessions.size === 0);
  expect(member.disk.entries.length).toBeLessThan(10);
});
