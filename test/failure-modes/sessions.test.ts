import { requests } from '@rookery/harness';
import { Code } from '@rookery/protocol';
import { SimCluster } from '@rookery/sim';
import { describe, expect, test } from 'vitest';
import { createEach, EPHEMERAL, must, SNAPSHOTS_ONLY, snapshotAll, times, timesLogged } from '../support/simulated.js';

const nodes = ['/n'];
const HOUR_MS = 3_600_000;

test.each(['log', 'snapshot'])('S1: a follower that missed a close loses the ephemeral, by %s', (means) => {
  const cluster = SimCluster.start({ nodes, ...(means === 'snapshot' && SNAPSHOTS_ONLY) });
  const [leader, member] = [cluster.leader(), cluster.follower()];
  const owner = cluster.connect(leader);
  must(owner, requests.create('/n/lock', '', EPHEMERAL));
  cluster.settle();
  owner.send(requests.closeSession());
  cluster.runUntil(() => leader.replica.consensus.log.unappliedCount > 0);
  cluster.partition([member]);
  cluster.breakLink(member, leader);
  cluster.run(5000);
  if (means === 'snapshot')
    snapshotAll(
      cluster,
      cluster.members.filter((other) => other !== member),
    );
  expect(member.replica.state.tree.ephemeralCount).toBe(1);
  cluster.heal();
  cluster.settle();
  expect(timesLogged(member, "installed the leader's snapshot")).toBe(means === 'log' ? 0 : 1);
  expect(cluster.agreedChildren('/n')).toEqual([]);

  const next = cluster.connect(member);
  must(next, requests.create('/n/lock', '', EPHEMERAL));
  expect(cluster.agreedChildren('/n')).toEqual(['lock']);
  next.disconnect();
  cluster.run(next.timeoutMs * 1.1);
  expect(cluster.agreedChildren('/n')).toEqual([]);
});

describe('S2: work that is late for its session', () => {
  /** Links stay up through a long cut, so that what was sent arrives in the end. */
  const patient = { nodes, electionTimeoutMs: 5000 };

  test('creates no ephemeral after the expiry', () => {
    const cluster = SimCluster.start(patient);
    const [leader, member] = [cluster.leader(), cluster.follower()];
    const client = cluster.connect(member, { timeoutMs: 4000 });
    cluster.route(member, leader).cut();
    client.send(requests.create('/n/late', '', EPHEMERAL));
    cluster.runUntil(() => timesLogged(leader, 'session expired') > 0);
    const { lastZxid } = cluster.ledger;
    cluster.heal();
    cluster.settle();
    expect(cluster.ledger.lastZxid).toBe(lastZxid + 1);
    expect(cluster.agreedChildren('/n')).toEqual([]);
    expect(cluster.move(client, leader).state).toBe('expired');
  });

  test('does not bring the session back by resuming it', () => {
    const cluster = SimCluster.start(patient);
    const [leader, member] = [cluster.leader(), cluster.follower()];
    const client = cluster.connect(leader, { timeoutMs: 4000 });
    cluster.route(member, leader).cut();
    client.moveTo(member);
    cluster.runUntil(() => timesLogged(leader, 'session expired') > 0);
    const { lastZxid } = cluster.ledger;
    cluster.heal();
    cluster.settle();
    expect(cluster.ledger.lastZxid).toBe(lastZxid + 1);
    expect(cluster.members.map(({ replica }) => replica.state.sessions.size)).toEqual([0, 0, 0]);
  });

  test.each(['opening', 'ephemeral'])('leaves nothing when its %s is slower to commit than it is to expire', (late) => {
    const cluster = SimCluster.start(patient);
    const client = cluster.newClient(4000).moveTo(cluster.follower());
    if (late === 'ephemeral') cluster.settle();
    for (const { disk } of cluster.members) disk.hang('write');
    client.send(requests.create('/n/late', '', EPHEMERAL));
    cluster.run(100);
    client.disconnect();
    cluster.run(10_000);
    for (const { disk } of cluster.members) disk.mend();
    cluster.run(1000);
    expect(timesLogged(cluster.leader(), 'session expired')).toBe(1);
    expect(cluster.leader().hasLogged('/n/late')).toBe(late === 'ephemeral');
    expect(cluster.members.map(({ replica }) => replica.state.sessions.size)).toEqual([0, 0, 0]);
    expect(cluster.agreedChildren('/n')).toEqual([]);
  });
});

describe('S3: when a session has moved', () => {
  const multi = (name: string) => requests.multi([requests.create(`/n/${name}`)]);

  test('a stale resumption costs its client one reconnection, and never SessionMoved', () => {
    const cluster = SimCluster.start({ nodes });
    const leader = cluster.leader();
    const [a, b] = cluster.followers();
    const client = cluster.connect(leader);
    cluster.route(a, leader).cut();
    client.moveTo(a);
    cluster.run(100);
    cluster.move(client, b);
    must(client, multi('before'));
    cluster.heal();
    cluster.settle();
    expect(client.state).toBe('disconnected');
    expect(cluster.move(client, b).state).toBe('connected');
    must(client, multi('after'));
    cluster.run(client.timeoutMs * 2);
    must(client, multi('later'));
    expect(cluster.agreedChildren('/n')).toEqual(['after', 'before', 'later']);
  });

  test('the connection that it left changes nothing and is closed', () => {
    const cluster = SimCluster.start({ nodes });
    const [a, b] = cluster.followers();
    const old = cluster.connect(a);
    cluster.route(cluster.leader(), a).cut();
    const moved = cluster.connect(b, { sessionId: old.sessionId, password: old.password });
    const stale = [old.send(multi('stale')), old.send(requests.closeSession())];
    cluster.run(100);
    cluster.heal();
    cluster.settle();
    expect([old.state, ...stale.map(({ isLost }) => isLost)]).toEqual(['disconnected', true, true]);
    must(moved, multi('fresh'));
    expect(cluster.agreedChildren('/n')).toEqual(['fresh']);
  });
});

test('S4: after a long loss of quorum, each of 10,000 sessions gets a full timeout', () => {
  const timeoutMs = 10_000;
  const cluster = SimCluster.start({ nodes });
  const clients = times(10_000, (i) => cluster.newClient(timeoutMs).moveTo(cluster.members[i % 3]));
  for (const client of clients) client.send(requests.create(`/n/${client.name}`, '', EPHEMERAL));
  cluster.settle();
  const down = [cluster.leader(), cluster.follower()];
  cluster.crash(...down);
  cluster.run(3 * timeoutMs);
  expect(clients.filter(({ state }) => state !== 'disconnected')).toEqual([]);
  cluster.restart(...down);
  const leader = cluster.leader();
  const electedAt = cluster.now;

  const returning = clients.filter((_, i) => i % 2 === 0);
  cluster.run(timeoutMs - 100);
  for (const [i, client] of returning.entries()) client.moveTo(cluster.members[i % 3]);
  const { sessions } = leader.replica.state;
  cluster.runUntil(() => sessions.size < clients.length);
  expect(cluster.now - electedAt).toBeGreaterThanOrEqual(timeoutMs);

  const ping = returning[0].send(requests.ping());
  cluster.move(returning[1], leader);
  expect([ping.reply?.code, returning[1].state]).toEqual([Code.Ok, 'connected']);
  expect(sessions.size, 'they were answered amid the expiries').toBeGreaterThan(returning.length);
  cluster.run(timeoutMs / 2);
  expect(returning.filter(({ state }) => state !== 'connected')).toEqual([]);
  expect(cluster.agreedChildren('/n')).toEqual(returning.map(({ name }) => name).sort());
});

test.each(['leader', 'followers'])('S5: steps of the wall clock on the %s move only ctime and mtime', (who) => {
  const cluster = SimCluster.start({ nodes });
  const stepped = who === 'leader' ? [cluster.leader()] : cluster.followers();
  const { epoch } = cluster.leader().replica.consensus;
  const alive = cluster.connect(cluster.follower());
  const mtime = () => must(alive, requests.setData('/n', '')).mtime;
  for (const byMs of [HOUR_MS, -HOUR_MS]) {
    const silent = cluster.connect(cluster.follower());
    silent.disconnect();
    const [silentAt, before] = [cluster.now, mtime()];
    for (const member of stepped) cluster.stepWallClock(member, byMs);
    expect(Math.abs(mtime() - before - (who === 'leader' ? byMs : 0))).toBeLessThan(100);
    cluster.runUntil(() => cluster.ledger.state.sessions.get(silent.sessionId) === undefined);
    expect(cluster.now - silentAt - silent.timeoutMs).toSatisfy((lateMs) => lateMs >= 0 && lateMs < 300);
  }
  expect([alive.state, cluster.leader().replica.consensus.epoch]).toEqual(['connected', epoch]);
});

describe('S6: a session cannot be resumed', () => {
  test.each(['an expired id', 'an unknown id', 'a wrong password', 'a short password'])('with %s', (flaw) => {
    const cluster = SimCluster.start({ nodes });
    const [owner, gone] = times(2, () => cluster.connect(cluster.follower()));
    must(owner, requests.create('/n/mine', '', EPHEMERAL));
    gone.disconnect();
    cluster.run(gone.timeoutMs * 1.1);
    const [sessionId, password] = {
      'an expired id': [gone.sessionId, gone.password],
      'an unknown id': [12345n, owner.password],
      'a wrong password': [owner.sessionId, gone.password],
      'a short password': [owner.sessionId, owner.password.subarray(0, 8)],
    }[flaw]!;
    for (const member of cluster.members) {
      const { received } = cluster.connect(member, { sessionId, password }).connection;
      expect(received).toMatchObject([{ response: { timeoutMs: 0, sessionId: 0n, password: Buffer.alloc(16) } }]);
      expect(member.replica.status().connections).toBe(member === owner.connection.member ? 1 : 0);
    }
    expect(cluster.ledger.state.sessions.size).toBe(1);
    expect(must(owner, requests.getChildren('/n'))).toEqual(['mine']);
  });

  test('by working its password out from its id', () => {
    const [one, other] = [1, 2].map((seed) => {
      const cluster = SimCluster.start({ voters: 1, seed });
      return cluster.connect(cluster.leader());
    });
    expect(one.sessionId).toBe(other.sessionId);
    expect(one.password).not.toEqual(other.password);
  });
});

test('S7: a member that is behind its client closes the connection without a reply', () => {
  const cluster = SimCluster.start({ nodes });
  const [leader, behind] = [cluster.leader(), cluster.follower()];
  const client = cluster.connect(leader);
  cluster.route(leader, behind).cut();
  const names = createEach(client, '/n', 2);
  cluster.move(client, behind);
  expect([client.state, client.connection.received]).toEqual(['disconnected', []]);
  cluster.heal();
  cluster.settle();
  expect(must(cluster.move(client, behind), requests.getChildren('/n'))).toEqual(names);
});
