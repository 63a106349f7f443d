import { createHash } from 'node:crypto';
import { requests as zk } from '@rookery/harness';
import { AddWatchMode, Code, CreateMode, hex, Listing, Op, Perm } from '@rookery/protocol';
import { SimCluster } from '@rookery/sim';
import { expect, test } from 'vitest';
import { MAX_ROWS_PER_REPLY } from '../../packages/replica/src/inspection/inspector.js';
import { MAX_ENDED_SESSIONS } from '../../packages/replica/src/inspection/session-history.js';

const superDigest = `super:${createHash('sha1').update('super:secret').digest('base64')}`;
const start = (options = {}) => SimCluster.start({ superDigest, ...options });

const inspect = (listing, subject = '') =>
  zk.raw(
    Op.Inspect,
    (writer) => writer.int(listing).string(subject),
    (reader) => ({ rows: reader.strings().map((row) => JSON.parse(row)), isDone: reader.bool() }),
  );

function superUser(cluster, member) {
  const client = cluster.connect(member);
  client.ask(zk.auth('digest', 'super:secret'));
  return client;
}

function pagesOf(cluster, member, listing, subject?) {
  const admin = superUser(cluster, member);
  const pages = [admin.ask(inspect(listing, subject)).value];
  while (!pages.at(-1).isDone) pages.push(admin.ask(inspect(Listing.More)).value);
  return pages.map(({ rows }) => rows);
}

const idOf = (client) => hex(client.sessionId);
const about = (cluster, member, client) => pagesOf(cluster, member, Listing.Session, idOf(client)).flat().slice(1);

test('the leader knows the time that a session has left, and its member its address and watches', () => {
  const cluster = start();
  const member = cluster.follower();
  const client = cluster.connect(member);
  client.ask(zk.create('/mine', '', { mode: CreateMode.Ephemeral }));
  client.ask(zk.exists('/awaited', true));
  client.pings = false;
  cluster.run(3000);

  const [byLeader] = about(cluster, cluster.leader(), client);
  expect(byLeader).toMatchObject({ member: member.id, timeoutMs: 10_000, ephemerals: 1, watches: 0 });
  expect(byLeader.leftMs).toBeCloseTo(7000, -3);
  expect(byLeader.leaderHeardAgoMs).toBeCloseTo(3000, -3);
  expect(byLeader.connection).toBeUndefined();

  const [byMember, ...paths] = about(cluster, member, client);
  expect(byMember.leftMs).toBeUndefined();
  expect(byMember.connection.heardAgoMs).toBeCloseTo(3000, -3);
  expect(paths).toMatchObject([
    { type: 'ephemeral', path: '/mine' },
    { type: 'watch', path: '/awaited', modes: ['data'] },
  ]);
});

test('an ended session keeps its reason, its last contact and what became of its connection', () => {
  const cluster = start();
  const member = cluster.follower();
  const [silent, gone, polite] = [1, 2, 3].map(() => cluster.connect(member));
  silent.pings = false;
  gone.disconnect();
  polite.ask(zk.closeSession());
  cluster.run(15_000);

  const [ofSilent] = about(cluster, member, silent);
  expect(ofSilent).toMatchObject({ type: 'ended', reason: 'expired' });
  expect(ofSilent.connection.heardAgoMs - ofSilent.endedAgoMs).toBeCloseTo(10_000, -3);
  expect(ofSilent.connection.closed).toBeUndefined();
  expect(about(cluster, member, gone)[0].connection.closed.reason).toMatch(/client or the network/);
  expect(about(cluster, member, polite)).toMatchObject([{ reason: 'closed' }]);
  expect(member.replica.status().endedSessions).toEqual({ expired: 2, closed: 1 });
});

test('the leader says when it last heard a session whose member died', () => {
  const cluster = start();
  const member = cluster.follower();
  const client = cluster.connect(member);
  cluster.crash(member);
  cluster.run(20_000);
  const [ended] = about(cluster, cluster.leader(), client);
  expect(ended).toMatchObject({ reason: 'expired', member: member.id });
  expect(ended.leaderHeardAgoMs).toBeCloseTo(20_000, -3);
});

test('a new leader claims no contact with a session that it only inherited', () => {
  const cluster = start();
  const client = cluster.connect(cluster.leader());
  cluster.crash(cluster.leader());
  cluster.settle();
  const [session] = about(cluster, cluster.leader(), client);
  expect(session.leftMs).toBeGreaterThan(0);
  expect(session.leaderHeardAgoMs).toBeUndefined();
});

test('ended sessions are bounded, closes push no expiry out, and a long listing comes in pages', () => {
  const cluster = start({ voters: 1 });
  const member = cluster.leader();
  const expired = cluster.connect(member);
  expired.disconnect();
  cluster.run(15_000);
  const closers = Array.from({ length: MAX_ENDED_SESSIONS + 5 }, () => cluster.newClient().moveTo(member));
  cluster.run(100);
  for (const client of closers) client.send(zk.closeSession());
  cluster.run(100);

  const pages = pagesOf(cluster, member, Listing.Sessions);
  expect(Math.max(...pages.slice(1).map((rows) => rows.length))).toBe(MAX_ROWS_PER_REPLY);
  const ended = (reason) => pages.flat().filter((row) => row.reason === reason);
  expect(ended('closed')).toHaveLength(MAX_ENDED_SESSIONS);
  expect(ended('expired')).toMatchObject([{ session: idOf(expired) }]);
});

test("a path's watchers include those above it, and say whom its ACL silences", () => {
  const cluster = start({ voters: 1, nodes: ['/a', '/a/b'] });
  const member = cluster.leader();
  const client = cluster.connect(member);
  client.ask(zk.create('/a/b/c'));
  client.ask(zk.getData('/a/b/c', true));
  client.ask(zk.getChildren('/a/b', true));
  client.ask(zk.getData('/a/b', true));
  client.ask(zk.addWatch('/a', AddWatchMode.Persistent));
  client.ask(zk.addWatch('/', AddWatchMode.PersistentRecursive));
  client.ask(zk.setAcl('/a/b/c', [{ perms: Perm.Write, scheme: 'world', id: 'anyone' }]));
  expect(pagesOf(cluster, member, Listing.Watchers, '/a/b/c').flat().slice(1)).toMatchObject([
    { session: idOf(client), path: '/a/b/c', modes: ['data'], mayRead: false },
    { path: '/a/b', modes: ['children'], mayRead: true },
    { path: '/', modes: ['recursive'], mayRead: false },
  ]);
});

test('only the super user may inspect, even where ACLs are off, and a bad question is refused', () => {
  const cluster = start({ voters: 1, skipAcl: true });
  const user = cluster.connect(cluster.leader());
  user.ask(zk.auth('digest', 'super:guess'));
  expect(user.ask(inspect(Listing.Sessions)).code).toBe(Code.NoAuth);
  const admin = superUser(cluster, cluster.leader());
  for (const bad of [inspect(Listing.More), inspect(9), inspect(Listing.Session, '0x'), inspect(Listing.Watchers, 'a')])
    expect(admin.ask(bad).code).toBe(Code.BadArguments);
});
