import { SUPPORTED_VERSIONS } from '@rookery/codec';
import { requests } from '@rookery/harness';
import { expect, test } from 'vitest';
import { SimCluster, type SimMember } from './index.js';
import { NEXT_RELEASE } from './runs/upgrades.js';
import { framingFor } from './world/framing.js';

const reasons = ({ linkLog }: SimMember) => linkLog.map(({ fields }) => fields.reason);

test('a server that was removed while it was down learns of that, though it has never heard of the leader', () => {
  const cluster = SimCluster.start({ joiners: 2, reconfigEnabled: true, skipAcl: true });
  const removed = cluster.follower();
  const stays = cluster.members.find((member) => member !== removed)!;
  cluster.crash(removed);
  cluster
    .connect(stays)
    .ask(requests.reconfig('', '', [stays.id, 4, 5].map((id) => `server.${id}=participant`).join()));
  cluster.settle();
  cluster.crash(stays);
  cluster.runUntil(() => (cluster.findLeader()?.id ?? 0) > 3);
  // The joiners' own files list the server, but they are members now, and call only members.
  cluster.restart(stays, removed);
  cluster.runUntil(() => removed.replica.isRemoved && removed.isInStep, 10_000);
  expect(removed.replica.consensus.leaderId).toBeGreaterThan(3);
});

test('a half-open link is found and made anew', () => {
  const cluster = SimCluster.start();
  const [one, three] = [cluster.member(1), cluster.member(3)];
  one.process!.mesh.reset(three, true);
  expect([one.process!.mesh.isLinkedTo(three), three.process!.mesh.isLinkedTo(one)]).toEqual([false, true]);
  cluster.runUntil(() => one.process!.mesh.isLinkedTo(three), 2000);
  expect(reasons(three)).toContain('ECONNRESET');
});

test('the next release sends longer messages, and works beside this one', () => {
  const frameOf = (versions) => framingFor(versions, true).encode([{ type: 'resign', epoch: 1 }], false)[0];
  expect(frameOf(NEXT_RELEASE).length).toBeGreaterThan(frameOf(SUPPORTED_VERSIONS).length);
  const cluster = new SimCluster();
  cluster.member(2).versions = NEXT_RELEASE;
  cluster.restart(...cluster.members);
  cluster.settle();
  cluster.connect(cluster.member(2)).ask(requests.create('/n', 'mixed'));
  expect(cluster.agreedData('/n')).toBe('mixed');
  expect(cluster.member(1).linkLog.map(({ fields }) => fields.release)).toContain('next');
});

test('a member of this release is shut out of an ensemble at the next version, by name', () => {
  const cluster = new SimCluster();
  for (const member of cluster.members) member.versions = NEXT_RELEASE;
  cluster.restart(...cluster.members);
  cluster.settle();
  const old = cluster.follower();
  cluster.wipe(old, 'new');
  old.versions = SUPPORTED_VERSIONS;
  cluster.restart(old);
  cluster.run(3000);
  expect(reasons(old)).toContainEqual(expect.stringMatching(/^NEWER_FORMAT/));
  expect([old.isReady, old.disk.lastZxid, cluster.leader().isReady]).toEqual([false, 0, true]);
});

test('a follower answers while a long message arrives, though no heartbeat reaches it', () => {
  const cluster = SimCluster.start();
  const leader = cluster.leader();
  const { epoch } = leader.replica.consensus;
  const followers = cluster.followers();
  for (const follower of followers) cluster.route(leader, follower).cut();
  for (let i = 0; i < 100; i++) {
    for (const { replica } of followers) replica.hearing(leader.id);
    cluster.run(20);
  }
  expect([leader.isLeading, leader.replica.consensus.epoch]).toEqual([true, epoch]);
});
