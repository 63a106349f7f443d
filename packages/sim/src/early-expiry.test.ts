import { requests } from '@rookery/harness';
import { describe, expect, test } from 'vitest';
import type { SimClient } from './clients/client.js';
import { SimCluster } from './cluster.js';
import type { SimMember } from './world/member.js';

const TIMEOUT_MS = 4000;

const HINDRANCES: Record<string, (cluster: SimCluster, member: SimMember) => void> = {
  'is cut off from the leader': (cluster, member) => cluster.partition([member], [cluster.leader()]),
  'has a hung disk, and no room for more entries': (cluster, member) => {
    member.disk.hang('write');
    const writer = cluster.connect(cluster.leader());
    for (let i = 0; i < 35; i++) writer.ask(requests.create(`/${i}`, Buffer.alloc(1_000_000)));
  },
};

/** Returns when the last ping that was answered was sent. */
function pingUntilExpiry(cluster: SimCluster, client: SimClient): number {
  let lastAnsweredAt = 0;
  while (cluster.ledger.state.sessions.get(client.sessionId) !== undefined) {
    const ping = client.send(requests.ping());
    cluster.run(20);
    if (ping.reply !== undefined) lastAnsweredAt = ping.sentAt!;
    expect(cluster.now).toBeLessThan(10 * TIMEOUT_MS);
  }
  expect(lastAnsweredAt).toBeGreaterThan(0);
  return lastAnsweredAt;
}

describe.each(Object.entries(HINDRANCES))('a member that %s', (_name, hinder) => {
  test.each([false, true])('misses a move, and its answers still count (new leader: %s)', (changesLeader) => {
    const cluster = SimCluster.start({ voters: 5 });
    const leader = cluster.leader();
    const [abandoned, current] = cluster.followers() as [SimMember, SimMember];
    const client = cluster.connect(abandoned, { timeoutMs: TIMEOUT_MS });
    cluster.route(abandoned, leader).cut();
    client.moveTo(abandoned);
    cluster.run(10);
    cluster.move(client, current);
    hinder(cluster, current);
    cluster.route(abandoned, leader).mend();
    cluster.run(20);
    if (changesLeader) cluster.crash(leader);

    const lastAnsweredAt = pingUntilExpiry(cluster, client);
    expect(cluster.now - lastAnsweredAt).toBeGreaterThanOrEqual(TIMEOUT_MS);
  });
});

test('a leader that was replaced during a pause expires nobody, whatever old answers it then reads', () => {
  const cluster = SimCluster.start();
  const old = cluster.leader();
  const [next, other] = cluster.followers() as [SimMember, SimMember];
  const client = cluster.connect(next, { timeoutMs: TIMEOUT_MS });
  cluster.route(other, old).cut();
  cluster.run(60);
  cluster.partition([old], [next]);
  cluster.route(old, other).cut();
  cluster.run(1);
  cluster.pause(old);
  cluster.route(other, old).mend();
  cluster.run(5);
  cluster.route(other, old).cut();

  // The next leader answers the client, but stores nothing, so the old one's log can still win.
  for (const { disk } of [next, other]) disk.hang('write');
  cluster.run(TIMEOUT_MS);
  expect(next.isLeading).toBe(true);
  client.ask(requests.ping());
  const answeredAt = cluster.now;
  for (const member of [next, other]) cluster.powerCut(member);
  cluster.run(TIMEOUT_MS / 3);
  cluster.resume(old);
  cluster.run(500);

  cluster.route(old, other).mend();
  cluster.route(other, old).mend();
  other.disk.mend();
  cluster.restart(other);
  cluster.settle();
  expect(cluster.now - answeredAt).toBeLessThan(TIMEOUT_MS);
  expect(cluster.move(client, other).state).toBe('connected');
});

test("a member's restart is noticed even if a report from before it is read afterwards", () => {
  const cluster = SimCluster.start();
  const leader = cluster.leader();
  const member = cluster.follower();
  const client = cluster.connect(member, { timeoutMs: TIMEOUT_MS });
  cluster.run(1000);
  let isReporting = false;
  cluster.world.observers.push({
    sent: (from, _to, { type }) => (isReporting ||= from === member.process && type === 'report'),
  });
  cluster.runUntil(() => isReporting);
  cluster.pause(leader);
  cluster.run(10);
  const pingedAt = cluster.now;
  client.ask(requests.ping());
  cluster.crash(member);
  cluster.route(member, leader).cut();
  cluster.restart(member);
  cluster.run(100);
  cluster.resume(leader);
  cluster.heal();

  cluster.runUntil(() => cluster.ledger.state.sessions.get(client.sessionId) === undefined);
  expect(cluster.now - pingedAt).toBeGreaterThanOrEqual(TIMEOUT_MS);
});

test('a new leader allows for a member that its list lacks and that missed a move', () => {
  const cluster = SimCluster.start({ voters: 5, joiners: 1 });
  const leader = cluster.leader();
  const [abandoned, newcomer] = [cluster.follower(), cluster.member(6)];
  const client = cluster.connect(abandoned, { timeoutMs: TIMEOUT_MS });
  cluster.route(abandoned, leader).cut();
  client.moveTo(abandoned);
  cluster.run(10);
  cluster.move(client, newcomer);
  cluster.partition([newcomer]);
  cluster.route(abandoned, leader).mend();
  cluster.run(20);
  cluster.crash(leader);
  cluster.restart(leader);

  const lastAnsweredAt = pingUntilExpiry(cluster, client);
  expect(cluster.now - lastAnsweredAt).toBeGreaterThanOrEqual(TIMEOUT_MS);
});
