import { requests } from '@rookery/harness';
import { SimCluster, type SimMember } from '@rookery/sim';
import { Acl } from '@rookery/state';
import { expect, test } from 'vitest';
import { createEach, must } from '../support/simulated.js';

/** Changes the member's memory behind its log's back. Returns the verdicts that it gets. */
function corrupt(member: SimMember) {
  const verdicts: boolean[] = [];
  member.onDiverged = (outvoted) => verdicts.push(outvoted);
  member.replica.state.tree.setAcl('/n', Acl.OPEN, 99);
  return verdicts;
}

test.each(['follower', 'leader'] as const)('a %s whose digest differs stops serving, and is repaired', (role) => {
  const cluster = SimCluster.start({ nodes: ['/n', '/other'] });
  const member = cluster[role]();
  const client = cluster.connect(member);
  const verdicts = corrupt(member);
  const bystander = cluster.connect(cluster.members.find((other) => other !== member)!);
  cluster.runUntil(() => verdicts.length > 0 && client.state === 'disconnected', 1000);
  expect([verdicts, member.isReady, cluster.connect(member).state]).toEqual([[true], false, 'disconnected']);

  cluster.wipe(member, 'repairing');
  const names = createEach(bystander, '/other', 3);
  member.onDiverged = undefined;
  cluster.restart(member);
  cluster.settle();
  expect(must(cluster.connect(member), requests.exists('/n')).aversion).toBe(0);
  expect(cluster.agreedChildren('/other')).toEqual(names);
});

test('of two members that differ with no third to judge, the follower stops and keeps its data', () => {
  const cluster = SimCluster.start({ nodes: ['/n'] });
  const [member, absent] = cluster.followers();
  cluster.crash(absent);
  const client = cluster.connect(cluster.leader());
  const verdicts = corrupt(member);
  client.send(requests.sync('/'));
  cluster.runUntil(() => verdicts.length > 0, 2000);
  expect([verdicts, member.isReady]).toEqual([[false], false]);
});
