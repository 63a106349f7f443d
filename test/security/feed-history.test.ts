import { requests } from '@rookery/harness';
import { type AclEntry, Code, type FeedCursor, FROM_NOW, OPEN_ACL, Perm, WHOLE_TXN } from '@rookery/protocol';
import { digestOf } from '@rookery/replica';
import { extensions, type SimClient, SimCluster } from '@rookery/sim';
import { expect, test } from 'vitest';
import { must, powerCycle, snapshotAll } from '../support/simulated.js';

const NO_TICKET = Buffer.alloc(0);
const NOW = { zxid: FROM_NOW, ordinal: 0, ticket: NO_TICKET };
const START = { zxid: 0, ordinal: 0, ticket: NO_TICKET };
const REFUSED = Code.HistoryCompacted;

const only = (...credentials: string[]): AclEntry[] =>
  credentials.map((each) => ({ scheme: 'digest', id: digestOf(each, 'sha1'), perms: Perm.Read | Perm.Admin }));

function stage(options = {}) {
  const cluster = SimCluster.start({ superDigest: digestOf('super:pw', 'sha1'), nodes: ['/a', '/ab'], ...options });
  const logIn = (client: SimClient, credentials?: string) => {
    if (credentials !== undefined) must(client, requests.auth('digest', credentials));
    return client;
  };
  const connect = (credentials?: string, member = cluster.follower()) => logIn(cluster.connect(member), credentials);
  const post = (path: string, acl: readonly AclEntry[] = OPEN_ACL) => {
    const writer = cluster.connect(cluster.leader());
    must(writer, requests.create(path, 'secret', { acl }));
    must(writer, requests.remove(path));
    cluster.settle();
  };
  const begin = (client: SimClient, path: string, now: FeedCursor = NOW) =>
    must(client, extensions.fetchChanges(1, path, now)) as FeedCursor;
  /** The paths that are created after the cursor, or the code of the refusal. */
  const read = (client: SimClient, path: string, after: FeedCursor) => {
    must(client, extensions.fetchChanges(2, path, after));
    const count = client.deliveries.length;
    const delivery = () => client.deliveries.slice(count).find(({ feedId }) => feedId === 2);
    cluster.runUntil(() => delivery() !== undefined);
    const { code, changes } = delivery()!;
    return code === Code.Ok ? changes.filter(({ type }) => type === 1).map((change) => change.path) : code;
  };
  return { cluster, logIn, connect, post, begin, read };
}

test.each([false, true])('the past is only for the super user (skipACL: %s)', (skipAcl) => {
  const { connect, post, read } = stage({ skipAcl });
  post('/a/old');
  expect(read(connect(), '/a', START)).toBe(REFUSED);
  expect(read(connect('ann:pw'), '/a', { zxid: 0, ordinal: 0 })).toBe(REFUSED);
  expect(read(connect('super:pw'), '/a', START)).toEqual(['/a', '/a/old']);
});

test("the super user's cursor does not open the past to others", () => {
  const { connect, post, begin, read } = stage();
  post('/a/old');
  const cursor = begin(connect('super:pw'), '/a', START);
  expect(read(connect(), '/a', cursor)).toBe(REFUSED);
  expect(read(connect('super:pw'), '/a', cursor)).toEqual(['/a', '/a/old']);
});

test("a fetch with no ticket reaches back to its session's opening, wherever the session moves", () => {
  const { cluster, logIn, connect, post, read } = stage();
  const client = connect('ann:pw');
  const openingZxid = Number(client.sessionId & 0xffff_ffff_ffffn);
  post('/a/private', only('ann:pw'));
  logIn(cluster.move(client, cluster.leader()), 'ann:pw');
  expect(read(client, '/a', { zxid: openingZxid, ordinal: WHOLE_TXN })).toEqual(['/a/private']);
  expect(read(client, '/a', { zxid: openingZxid - 1, ordinal: 0 })).toBe(REFUSED);
});

test('a ticket holds on every member, across snapshots and restarts', () => {
  const { cluster, connect, post, begin, read } = stage({ snapshotAfterBytes: 20_000, entriesRetained: 1000 });
  const cursor = begin(connect('ann:pw'), '/a');
  post('/a/private', only('ann:pw'));
  snapshotAll(cluster);
  powerCycle(cluster);
  for (const member of cluster.members) expect(read(connect('ann:pw', member), '/a', cursor)).toEqual(['/a/private']);
});

test('a ticket proves nothing about an earlier txn or a wider path, or once it is altered', () => {
  const { connect, post, begin, read } = stage();
  const cursor = begin(connect(), '/a');
  for (const path of ['/a/x', '/ab/x']) post(path);
  const client = connect();
  expect(read(client, '/a/x', cursor)).toEqual(['/a/x']);
  for (const path of ['/', '/ab', '/b']) expect(read(client, path, cursor)).toBe(REFUSED);
  expect(read(client, '/a', { ...cursor, ordinal: 0 })).toBe(REFUSED);
  for (const ticket of [cursor.ticket!.map((byte) => byte ^ 1), cursor.ticket!.subarray(1), Buffer.alloc(1)]) {
    expect(read(client, '/a', { ...cursor, ticket: Buffer.from(ticket) })).toBe(REFUSED);
  }
});

test.each([NO_TICKET, undefined])('credentials that are gained later do not open the past (ticket: %o)', (ticket) => {
  const { logIn, connect, post, begin, read } = stage();
  const client = connect();
  const cursor = begin(client, '/a', { ...NOW, ticket });
  post('/a/before', only('ann:pw'));
  logIn(client, 'ann:pw');
  post('/a/after', only('ann:pw'));
  const before = client.deliveries.flatMap(({ changes }) => changes.filter(({ path }) => path === '/a/before'));
  expect(before).toMatchObject([{ type: 2, data: null, stat: { czxid: 0, dataLength: 0 } }]);
  expect(read(client, '/a', cursor)).toEqual(['/a/after']);
});

test('a feed resumed under other credentials shows what both its holders may read', () => {
  const { connect, post, begin, read } = stage();
  const cursor = begin(connect('ann:pw'), '/a');
  post('/a/ann', only('ann:pw'));
  post('/a/bob', only('bob:pw'));
  post('/a/both', only('ann:pw', 'bob:pw'));
  post('/a/open');
  expect(read(connect('bob:pw'), '/a', cursor)).toEqual(['/a/both', '/a/open']);
  expect(read(connect(), '/a', cursor)).toEqual(['/a/open']);
  expect(cursor.ticket!.includes('ann')).toBe(false);
});

test('loosening an ACL does not open the changes before it', () => {
  const { cluster, connect, post, begin, read } = stage();
  const cursor = begin(connect(), '/a');
  const ann = connect('ann:pw');
  must(ann, requests.create('/a/private', 'secret', { acl: only('ann:pw') }));
  must(ann, requests.setAcl('/a/private', OPEN_ACL));
  cluster.settle();
  post('/a/open');
  expect(read(connect(), '/a', cursor)).toEqual(['/a/open']);
});

/** Ann deletes a node that only she may read, while its parent has the ACL `then`. Returns what a stranger's feed shows. */
function strangersView(then: readonly AclEntry[] | undefined, later: readonly AclEntry[] | undefined, forgets = false) {
  const { cluster, connect, begin } = stage({ snapshotAfterBytes: 20_000, entriesRetained: 1000 });
  const cursor = begin(connect(), '/a');
  const ann = connect('ann:pw');
  must(ann, requests.create('/a/private', 'secret', { acl: only('ann:pw') }));
  if (then !== undefined) must(ann, requests.setAcl('/a', then));
  must(ann, requests.remove('/a/private'));
  if (later !== undefined) must(ann, requests.setAcl('/a', later));
  if (forgets) {
    snapshotAll(cluster);
    powerCycle(cluster);
  }
  const stranger = connect();
  begin(stranger, '/a', cursor);
  cluster.runUntil(() => stranger.deliveries.length > 0);
  return stranger.deliveries[0]!.changes.map(({ type, path, data, stat }) => [
    type,
    path,
    data,
    Object.values(stat).some(Boolean),
  ]);
}

const BARE_DELETION = [[2, '/a/private', null, false]];
const UNLISTED = [{ scheme: 'world', id: 'anyone', perms: Perm.All & ~Perm.Read }];

test("an unreadable node's deletion shows its path alone, to whoever could list its parent", () => {
  expect(strangersView(undefined, undefined)).toEqual(BARE_DELETION);
  expect(strangersView(OPEN_ACL, OPEN_ACL)).toEqual(BARE_DELETION);
  expect(strangersView(undefined, undefined, true)).toEqual(BARE_DELETION);
});

test("a deletion's path is hidden if the parent could not be listed then, or cannot be now", () => {
  expect(strangersView(UNLISTED, undefined)).toEqual([]);
  expect(strangersView(UNLISTED, OPEN_ACL)).toEqual([]);
  expect(strangersView(UNLISTED, OPEN_ACL, true)).toEqual([]);
  expect(strangersView(undefined, UNLISTED)).toEqual([]);
});

test("another ensemble's cursor is refused, behind or ahead, with or without a ticket, for the super user too", () => {
  const old = stage({ seed: 1 });
  const cursor = old.begin(old.connect(), '/a');
  const { connect, post, read } = stage({ seed: 2 });
  for (const client of [connect(), connect('super:pw')]) {
    post('/a/new');
    for (const zxid of [cursor.zxid, client.lastZxidSeen + 1, cursor.zxid + 2 ** 40]) {
      expect(read(client, '/a', { zxid, ordinal: 0, ticket: cursor.ticket })).toBe(REFUSED);
      expect(read(client, '/a', { zxid, ordinal: cursor.ordinal })).toBe(REFUSED);
    }
  }
});

test('a cursor that a client made itself is soon replaced by one that names the ensemble', () => {
  const { cluster, connect, begin } = stage();
  const client = connect();
  const { zxid, ordinal } = begin(client, '/a', { zxid: FROM_NOW, ordinal: 0 });
  expect(begin(client, '/a', { zxid, ordinal: WHOLE_TXN })).toEqual({ zxid, ordinal: WHOLE_TXN });
  cluster.run(5000);
  expect(client.deliveries).toEqual([{ feedId: 1, code: Code.Ok, changes: [], reached: { zxid, ordinal } }]);
});

test('a member with no key yet serves feeds within their sessions', () => {
  const { cluster, connect, post, begin, read } = stage();
  const ticketed = begin(connect(), '/a');
  Object.defineProperty(cluster.follower().replica.state, 'ticketKey', { value: undefined });
  const client = connect();
  const cursor = begin(client, '/a');
  post('/a/x');
  expect(cursor.ticket).toEqual(NO_TICKET);
  expect(read(client, '/a', cursor)).toEqual(['/a/x']);
  expect([read(connect(), '/a', cursor), read(connect(), '/a', ticketed)]).toEqual([REFUSED, REFUSED]);
});

test('a read-only member honours tickets, and gives its own sessions no past', () => {
  const { cluster, connect, post, begin, read } = stage({ readOnlyModeEnabled: true });
  const member = cluster.follower();
  const cursor = begin(connect(), '/a');
  post('/a/x');
  cluster.partition([member]);
  cluster.runUntil(() => member.replica.status().isReadOnly);
  const client = cluster.connect(member, { readOnly: true });
  expect(read(client, '/a', cursor)).toEqual(['/a/x']);
  expect(read(client, '/a', { ...cursor, ticket: NO_TICKET })).toBe(REFUSED);
});
