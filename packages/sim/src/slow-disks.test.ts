import { requests } from '@rookery/harness';
import { Code } from '@rookery/protocol';
import { expect, test } from 'vitest';
import { SimCluster } from './cluster.js';

const LARGE = Buffer.alloc(1_000_000);

test.each(['leader', 'follower'])("the %s's clients are answered while its disk hangs", (role) => {
  const cluster = SimCluster.start({ nodes: ['/n'] });
  const member = cluster[role]();
  const client = cluster.connect(member);
  member.disk.hang('write');
  const startedAt = cluster.now;
  for (let i = 1; i <= 5; i++) expect(client.ask(requests.setData('/n', `${i}`)).code).toBe(Code.Ok);
  expect(cluster.now - startedAt).toBeLessThan(100);
  const { appliedZxid, durableZxid } = member.replica.consensus.log;
  expect(appliedZxid).toBeGreaterThan(durableZxid);

  cluster.powerCut(member);
  member.disk.mend();
  cluster.restart(member);
  cluster.settle();
  expect(cluster.agreedData('/n')).toBe('5');
});

test('a leader whose disk stays behind hands over, and keeps its clients', () => {
  const cluster = SimCluster.start({ nodes: ['/n'] });
  const leader = cluster.leader();
  const client = cluster.connect(leader);
  leader.disk.hang('write');
  while (leader.replica.consensus.leadership !== undefined) {
    expect(client.ask(requests.setData('/n', 'x')).code).toBe(Code.Ok);
    cluster.run(50);
    expect(cluster.now).toBeLessThan(10_000);
  }
  expect(client.ask(requests.setData('/n', 'y')).code).toBe(Code.Ok);
});

test('disks that all stall together cause no election', () => {
  const cluster = SimCluster.start({ nodes: ['/n'] });
  const { epoch } = cluster.leader().replica.consensus;
  const client = cluster.connect(cluster.follower(), { timeoutMs: 20_000 });
  for (const { disk } of cluster.members) disk.hang('write');
  const write = client.send(requests.setData('/n', 'x'));
  cluster.run(5000);
  expect(write.reply).toBeUndefined();
  for (const { disk } of cluster.members) disk.mend();
  cluster.run(100);
  expect(write.reply?.code).toBe(Code.Ok);
  expect(cluster.leader().replica.consensus.epoch).toBe(epoch);
});

test('a follower whose disk hangs holds no more for each new link, and sends its clients away once it is behind', () => {
  const cluster = SimCluster.start({ nodes: ['/n'] });
  const [leader, slow] = [cluster.leader(), cluster.follower()];
  const client = cluster.connect(leader);
  slow.disk.hang('write');
  for (let round = 0; round < 2; round++) {
    for (let i = 0; i < 35; i++) client.ask(requests.setData('/n', LARGE));
    slow.process!.mesh.reset(leader, false);
    cluster.run(2500);
  }
  const { log, isLeftBehind } = slow.replica.consensus;
  expect(log.weightAfter(log.durableZxid)).toBeLessThan(35 << 20);
  expect(isLeftBehind).toBe(true);
  slow.disk.mend();
  cluster.settle();
  expect(cluster.connect(slow).ask(requests.exists('/n')).code).toBe(Code.Ok);
});

test('a leader whose disk hangs hands over even if nothing can be committed under it', () => {
  const cluster = SimCluster.start({ nodes: ['/n'] });
  const [leader, [near, far]] = [cluster.leader(), cluster.followers()];
  const client = cluster.connect(near, { timeoutMs: 40_000 });
  cluster.partition([leader], [far]);
  leader.disk.hang('write');
  const write = client.send(requests.setData('/n', 'x'));
  cluster.runUntil(() => write.reply !== undefined, 8000);
  expect(write.reply?.code).toBe(Code.Ok);
});

test('a follower that can take no more still applies what it holds', () => {
  const cluster = SimCluster.start({ nodes: ['/n'] });
  const slow = cluster.follower();
  const [writer, reader] = [cluster.connect(cluster.leader()), cluster.connect(slow)];
  const { log } = slow.replica.consensus;
  slow.disk.hang('write');
  while (log.weightAfter(log.durableZxid) < 32 << 20) {
    writer.ask(requests.setData('/n', LARGE));
    cluster.run(20);
  }
  cluster.run(100);
  expect(reader.ask(requests.exists('/n')).value).toEqual(writer.ask(requests.exists('/n')).value);
});

test('a member that is short of space applies only what its disk has', () => {
  const cluster = SimCluster.start({ nodes: ['/n'] });
  const short = cluster.follower();
  const client = cluster.connect(cluster.leader());
  short.disk.logRoomBytes = 0;
  short.disk.hang('write');
  for (let i = 0; i < 3; i++) client.ask(requests.setData('/n', `${i}`));
  cluster.run(100);
  const { log } = short.replica.consensus;
  expect([log.appliedZxid, log.committedZxid]).toEqual([log.durableZxid, log.lastZxid]);
  short.disk.mend();
  cluster.settle();
  expect(cluster.agreedData('/n')).toBe('2');
});
