import { createHash } from 'node:crypto';
import { requests } from '@rookery/harness';
import { AddWatchMode, Code, Perm } from '@rookery/protocol';
import { SimCluster } from '@rookery/sim';
import { expect, test } from 'vitest';
import { only } from './support.js';

const digestOf = (user) => `${user}:${createHash('sha1').update(`${user}:word`).digest('base64')}`;

function connectAs(cluster, user) {
  const client = cluster.connect(cluster.follower());
  client.ask(requests.auth('digest', `${user}:word`));
  return client;
}

test('X1: a recursive watch tells nothing of a child that its holder may not read at that moment', () => {
  const cluster = SimCluster.start({ voters: 3, seed: 1, nodes: ['/open'] });
  const [owner, watcher] = [connectAs(cluster, 'owner'), connectAs(cluster, 'watcher')];
  for (const client of [owner, watcher]) client.ask(requests.addWatch('/open', AddWatchMode.PersistentRecursive));
  owner.ask(requests.create('/open/secret', '', { acl: only('auth', '') }));
  owner.ask(requests.setData('/open/secret', 'x'));
  owner.ask(requests.remove('/open/secret'));
  owner.ask(requests.create('/open/closing'));
  owner.ask(requests.setAcl('/open/closing', only('auth', '')));
  owner.ask(requests.setData('/open/closing', 'x'));
  watcher.ask(requests.sync('/'));
  expect(owner.events).toHaveLength(5);
  expect(watcher.events.map(({ path }) => path)).toEqual(['/open/closing']);
});

test('X2: getACL is refused with no rights, masks hashes for READ, and is whole for ADMIN', () => {
  const cluster = SimCluster.start({ voters: 1, seed: 2 });
  const acl = [...only('digest', digestOf('reader'), Perm.Read), ...only('digest', digestOf('admin'), Perm.Admin)];
  const getAclAs = (user) => {
    const client = cluster.connect(cluster.leader());
    client.ask(requests.auth('digest', `${user}:word`));
    return client.ask(requests.getAcl('/a'));
  };
  cluster.connect(cluster.leader()).ask(requests.create('/a', '', { acl }));
  expect(getAclAs('stranger').code).toBe(Code.NoAuth);
  expect(getAclAs('reader').value.acl.map(({ id }) => id)).toEqual(['reader:x', 'admin:x']);
  expect(getAclAs('admin').value.acl).toEqual(acl);
});

test('a hard quota holds across members and a change of leader, and its usage fires no watch', () => {
  const security = { superIdentities: [], enforceQuota: true };
  const cluster = SimCluster.start({ voters: 3, seed: 3, security, nodes: ['/a', '/zookeeper/quota/a'] });
  const stats = '/zookeeper/quota/a/zookeeper_stats';
  const leader = cluster.leader();
  const clients = cluster.members.filter((member) => member !== leader).map((member) => cluster.connect(member));
  const [watcher] = clients;
  watcher.ask(requests.create('/zookeeper/quota/a/zookeeper_limits', 'countHardLimit=31'));
  watcher.ask(requests.create(stats));
  watcher.ask(requests.getData(stats, true));
  const round = (name) =>
    clients.flatMap((client, i) =>
      Array.from({ length: 10 }, (_, n) => client.send(requests.create(`/a/${name}${i}${n}`, 'xy'))),
    );
  const writes = round('early');
  cluster.runUntil(() => leader.hasLogged('/a/early00'));
  cluster.crash(leader);
  writes.push(...round('late'));
  cluster.runUntil(() => writes.every(({ reply }) => reply !== undefined));
  cluster.restart(leader);
  cluster.settle();
  expect(writes.filter(({ reply }) => reply.code === Code.QuotaExceeded)).toHaveLength(10);
  expect(cluster.agreedChildren('/a')).toHaveLength(30);
  expect(String(cluster.agreedData(stats))).toBe('count=31,bytes=60');
  expect(watcher.events).toEqual([]);
});

test('proving an identity again does not send the leader all of them again', () => {
  const cluster = SimCluster.start({ voters: 3, seed: 4 });
  const client = connectAs(cluster, 'ann');
  const [connection] = cluster.follower().process.connections;
  const { identities } = connection.caller;
  expect(client.ask(requests.auth('digest', 'ann:word')).code).toBe(Code.Ok);
  // The forwarder starts a new run, which spells them out, whenever this is another list.
  expect(connection.caller.identities).toBe(identities);
});
