import { SUPPORTED_VERSIONS } from '@rookery/codec';
import { encodeEntry } from '@rookery/consensus';
import { requests } from '@rookery/harness';
import { Code, NewerFormatError, NO_BYTES, Op } from '@rookery/protocol';
import { SimCluster } from '@rookery/sim';
import { expect, test } from 'vitest';

const TODAY = SUPPORTED_VERSIONS.newest;
const NEXT_RELEASE = { oldest: TODAY, newest: TODAY + 1 };

const raiseTo = (version: number) =>
  requests.raw(
    Op.RaiseVersion,
    (writer) => writer.int(version),
    (reader) => reader.int(),
  );
const versionsOf = (cluster) => cluster.members.map(({ replica }) => replica.status().ensembleVersion);
const askLeader = (cluster, request) => cluster.connect(cluster.leader()).ask(request);

function install(cluster, member, versions) {
  cluster.crash(member);
  member.versions = versions;
  cluster.restart(member);
  cluster.settle();
}

test.each([
  { upgraded: 3, version: TODAY + 1 },
  { upgraded: 2, version: TODAY },
])('a new ensemble with $upgraded members of the next release starts at version $version', ({ upgraded, version }) => {
  const cluster = new SimCluster();
  for (const member of cluster.members.slice(0, upgraded)) member.versions = NEXT_RELEASE;
  cluster.restart(...cluster.members);
  cluster.settle();
  expect(versionsOf(cluster)).toEqual([version, version, version]);
});

test('the version rises only on request, once every member is up and supports it, and then lasts', () => {
  const cluster = SimCluster.start({ observers: 1, skipAcl: true, snapshotAfterBytes: 1, logCacheBytes: 1 });
  const observer = cluster.member(4);
  for (const member of cluster.members.slice(0, 3)) install(cluster, member, NEXT_RELEASE);
  expect(askLeader(cluster, raiseTo(0)).code).toBe(Code.BadArguments);
  cluster.crash(observer);
  cluster.settle();
  expect(askLeader(cluster, raiseTo(0)).code).toBe(Code.NewConfigNoQuorum);
  install(cluster, observer, NEXT_RELEASE);
  expect(cluster.members.map(({ disk }) => disk.version)).toEqual([TODAY, TODAY, TODAY, TODAY]);

  expect(askLeader(cluster, raiseTo(TODAY + 2)).code).toBe(Code.BadArguments);
  expect(askLeader(cluster, raiseTo(0)).value).toBe(TODAY + 1);
  expect(askLeader(cluster, raiseTo(TODAY)).code).toBe(Code.BadArguments);
  cluster.settle();
  cluster.crash(...cluster.members);
  cluster.wipe(observer);
  cluster.restart(...cluster.members);
  cluster.settle();
  expect(observer.logged.map(({ message }) => message)).toContain("installed the leader's snapshot");
  expect(versionsOf(cluster)).toEqual(cluster.members.map(() => TODAY + 1));
  expect(observer.disk.version).toBe(TODAY + 1);
});

test('raising the version needs the rights that reconfig needs', () => {
  expect(askLeader(SimCluster.start(), raiseTo(0)).code).toBe(Code.NoAuth);
});

test('a member stores and acknowledges no entry of a version that it does not know', () => {
  const cluster = SimCluster.start();
  const { consensus } = cluster.follower().replica;
  const { epoch, leaderId, log } = consensus;
  const { lastZxid: prevZxid, committedZxid } = log;
  const fields = { prevZxid, lastZxid: prevZxid + 1, committedZxid, membership: undefined, payload: NO_BYTES.buffer };
  const entries = [encodeEntry({ ...fields, version: TODAY + 1 }).bytes];
  const rest = { round: 0, committedOnceDurableZxid: 0, sentAt: undefined, admits: false };
  const append = { type: 'append', epoch, prevZxid, committedZxid, entries, ...rest } as const;
  expect(() => consensus.receive(leaderId!, append)).toThrow(NewerFormatError);
  expect(log.lastZxid).toBe(prevZxid);
});

test('a server of the older release is not added, even right behind the raise', () => {
  const cluster = SimCluster.start({ joiners: 1, reconfigEnabled: true, skipAcl: true });
  for (const member of cluster.members.slice(0, 3)) install(cluster, member, NEXT_RELEASE);
  const client = cluster.connect(cluster.leader());
  // A slow commit lets the second request be sequenced before the joiner has refused the first.
  for (const member of cluster.members) {
    member.disk.delayMs = 50;
    cluster.route(cluster.leader(), member).delayMs = 50;
  }
  const calls = [client.send(raiseTo(0)), client.send(requests.reconfig('server.4=participant', '', ''))];
  cluster.runUntil(() => calls.every(({ reply }) => reply !== undefined));
  expect(calls.map(({ reply }) => reply.code)).toEqual([Code.Ok, Code.NewConfigNoQuorum]);
});
