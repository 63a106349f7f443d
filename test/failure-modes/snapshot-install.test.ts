import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { requests } from '@rookery/harness';
import { hex } from '@rookery/protocol';
import { Recovery } from '@rookery/replica';
import { SimCluster, type SimMember } from '@rookery/sim';
import { expect, test } from 'vitest';
import { createEach, must, SNAPSHOTS_ONLY, snapshotAll, timesLogged } from '../support/simulated.js';

const INSTALLED = "installed the leader's snapshot";
const hasNoTree = ({ replica }: SimMember) => replica.state.tree.nodeCount === 0;

/** `member` is cut off with `/n/old`, and only a snapshot can bring it the rest. */
function leftBehind(options = {}) {
  const cluster = SimCluster.start({ nodes: ['/n', '/n/old'], ...SNAPSHOTS_ONLY, ...options });
  const leader = cluster.leader();
  const [member, other] = cluster.followers();
  cluster.partition([member]);
  cluster.run(5000);
  const names = [...createEach(cluster.connect(leader), '/n', 5), 'old'];
  snapshotAll(cluster, [leader, other]);
  return { cluster, leader, member, names };
}

/** Stops `member` between dropping its tree and loading the first chunk. */
function holdInLoad(cluster: SimCluster, member: SimMember) {
  member.disk.hang('read chunk');
  cluster.heal();
  cluster.runUntil(() => hasNoTree(member));
}

test("nothing holds a follower's old tree once it starts to load the leader's", async () => {
  const { cluster, member, names } = leftBehind();
  const oldTree = new WeakRef(member.replica.state.tree);
  holdInLoad(cluster, member);
  cluster.run(100);
  await setImmediate();
  setFlagsFromString('--expose-gc');
  runInNewContext('gc')();
  expect(oldTree.deref() === undefined).toBe(true);
  member.disk.mend();
  cluster.settle();
  expect(cluster.agreedChildren('/n')).toEqual(names);
});

test('recovery keeps no hold on the state that it hands over', () => {
  const recovery = new Recovery(0);
  expect(recovery.takeState().tree.nodeCount).toBeGreaterThan(0);
  expect(recovery.state.tree.nodeCount).toBe(0);
});

test('a follower that is loading serves nobody, even read-only, and is not taken to have diverged', () => {
  const { cluster, member } = leftBehind({ readOnlyModeEnabled: true });
  const reader = cluster.connect(member, { readOnly: true });
  expect(must(reader, requests.getChildren('/n'))).toEqual(['old']);
  holdInLoad(cluster, member);
  cluster.run(2000);
  expect(reader.state).toBe('disconnected');
  expect(cluster.connect(member, { readOnly: true }).state).toBe('disconnected');
  expect(member.replica.status()).toMatchObject({ isReady: false, isReadOnly: false });
  member.disk.mend();
  cluster.settle();
  expect(member.isReady).toBe(true);
});

test('a follower still knows how a live session lost its connection once it has loaded', () => {
  const cluster = SimCluster.start({ nodes: ['/n'], ...SNAPSHOTS_ONLY });
  const [member, other] = cluster.followers();
  const client = cluster.connect(member, { timeoutMs: 40_000 });
  cluster.partition([member]);
  cluster.run(5000);
  createEach(cluster.connect(cluster.leader()), '/n', 5);
  snapshotAll(cluster, [cluster.leader(), other]);
  cluster.heal();
  cluster.runUntil(() => timesLogged(member, INSTALLED) > 0);
  const row = [...member.replica.listings.sessions()].find((one) => one?.session === hex(client.sessionId));
  expect(row?.connection?.closed?.reason).toBe('this member took a snapshot from the leader');
});

test('a follower that loses power while loading comes back with its old state', () => {
  const { cluster, member, names } = leftBehind();
  const { digest } = member.replica.state;
  holdInLoad(cluster, member);
  cluster.powerCut(member, 'torn');
  member.disk.mend();
  cluster.partition([member]);
  cluster.restart(member);
  expect(member.disk.lastZxid).toBeLessThan(cluster.ledger.lastZxid);
  expect(hasNoTree(member)).toBe(false);
  expect(member.replica.state.digest).toBe(digest);
  cluster.heal();
  cluster.settle();
  expect(cluster.agreedChildren('/n')).toEqual(names);
});

test('a follower that is loading votes for a new leader, and finishes under it', () => {
  const { cluster, leader, member, names } = leftBehind();
  holdInLoad(cluster, member);
  cluster.crash(leader);
  cluster.runUntil(() => ![undefined, leader.id].includes(member.replica.consensus.leaderId));
  expect(hasNoTree(member)).toBe(true);
  member.disk.mend();
  cluster.restart(leader);
  cluster.settle();
  expect(timesLogged(member, INSTALLED)).toBeGreaterThan(0);
  expect(cluster.agreedChildren('/n')).toEqual(names);
});

test('a snapshot that ends early is refused while the old tree is still there', () => {
  const { cluster, leader, member } = leftBehind();
  const { state } = member.replica;
  leader.disk.snapshots.at(-1)!.chunks.pop();
  cluster.heal();
  cluster.runUntil(() => timesLogged(member, "refused the leader's snapshot") > 0);
  expect(member.replica.state === state).toBe(true);
});

test('a snapshot that does not match its digest stops the follower, and leaves its files as they were', () => {
  const { cluster, leader, member } = leftBehind();
  const { lastZxid } = member.disk;
  leader.disk.snapshots.at(-1)!.chunks.splice(-2, 1);
  cluster.heal();
  expect(() => cluster.run(10_000)).toThrow("the leader's snapshot can be loaded");
  expect(member.disk.lastZxid).toBe(lastZxid);
});
