import { messageCodec, pack } from '@rookery/codec';
import { requests } from '@rookery/harness';
import { CreateMode, Op, Perm } from '@rookery/protocol';
import { PEER_MESSAGES } from '@rookery/replica';
import { extensions, SimCluster } from '@rookery/sim';
import { EPHEMERAL, SEQUENTIAL, SNAPSHOTS_ONLY, snapshotAll } from '../support/simulated.js';

const acl = [
  { perms: Perm.All, scheme: 'ip', id: '127.0.0.0/8' },
  { perms: Perm.Read, scheme: 'digest', id: 'user:hash' },
];
const raw = (op: number, write) => requests.raw(op, write, () => undefined);

/** Well-formed requests of every kind, which work on /n. The close comes last. */
export const REQUESTS = [
  requests.auth('digest', 'user:secret'),
  requests.create('/n/a', 'data', { acl }),
  requests.create2('/n/a/s-', null, SEQUENTIAL),
  requests.create('/n/e', '', { ...EPHEMERAL, acl: [{ perms: Perm.All, scheme: 'auth', id: '' }] }),
  requests.create('/n/c', '', { mode: CreateMode.Container }),
  requests.create('/n/t', '', { mode: CreateMode.Ttl, ttlMs: 5 }),
  requests.setData('/n/a', 'other', 0),
  requests.setAcl('/n/c', acl),
  requests.multi([
    requests.check('/n'),
    requests.create('/n/m'),
    requests.setData('/n/m', 'x'),
    requests.remove('/n/m'),
  ]),
  extensions.once(1, 0, requests.create('/n/once')),
  extensions.once(1, 0, requests.create('/n/once')),
  extensions.once(2, 0, requests.sync('/n')),
  { ...extensions.once(2, 0, requests.multi([requests.create('/n/b')])), read() {} },
  extensions.once(3, 0, requests.remove('/n/once')),
  requests.create('/zookeeper/quota/n'),
  requests.create('/zookeeper/quota/n/zookeeper_limits', 'count=5,bytes=-1'),
  requests.create('/zookeeper/quota/n/zookeeper_stats'),
  requests.sync('/n'),
  requests.check('/n'),
  requests.exists('/n/x', true),
  requests.getData('/n', true),
  requests.getData('/zookeeper/rookery'),
  requests.getAcl('/n/a'),
  requests.getChildren('/n', true),
  requests.getChildren2('/n', true),
  requests.getAllChildrenNumber('/n'),
  requests.getEphemerals('/n'),
  requests.multiRead([requests.getData('/n'), requests.getChildren('/n')]),
  requests.addWatch('/n', 1),
  requests.checkWatches('/n', 3),
  requests.removeWatches('/n', 3),
  requests.setWatches(0, { data: ['/n'], exist: ['/n/x'], children: ['/n/y'] }),
  requests.setWatches(0, { persistent: ['/n'], recursive: ['/'] }),
  requests.whoAmI(),
  requests.ping(),
  requests.reconfig('server.4=127.0.0.1:1:2'),
  extensions.fetchChanges(1, '/n', { zxid: 0, ordinal: 0 }),
  raw(Op.CancelFetch, (writer) => writer.int(1)),
  raw(Op.GetChildrenPage, (writer) => writer.string('/n').int(17).long(1).int(0).string('a').int(1)),
  raw(Op.Sasl, (writer) => writer.string('username="u",nonce="n"')),
  raw(Op.MoveLeader, (writer) => writer.int(2)),
  raw(Op.Inspect, (writer) => writer.int(1).string('/n')),
  requests.remove('/n/c'),
  extensions.deleteRecursive('/n/a'),
  requests.closeSession(),
];

export const startCluster = (options = {}) => SimCluster.start({ nodes: ['/n'], ttlNodesEnabled: true, ...options });

export const peerCodec = messageCodec(PEER_MESSAGES);

/** The entries, snapshot chunks and encoded peer messages of a run with every request, a snapshot install and a handover. */
export function recordRun() {
  const cluster = startCluster(SNAPSHOTS_ONLY);
  const [leader, away] = [cluster.leader(), cluster.follower()];
  const byKind = new Map<string, unknown[]>();
  cluster.world.observers.push({
    sent(_from, _to, message) {
      const wire = peerCodec.encode(message) as { length?: number }[];
      const sizes = wire.map((field) => (field?.length === undefined ? '' : Math.min(field.length, 1)));
      if (pack(wire).length < 10_000) byKind.set(`${message.type} ${sizes.join()}`, wire);
    },
  });
  cluster.crash(away);
  const client = cluster.connect(cluster.follower());
  for (const request of REQUESTS.slice(0, -2)) client.ask(request);
  cluster.move(client, leader);
  const entryCount = cluster.ledger.committed.length;
  snapshotAll(cluster);
  const snapshot = leader.disk.snapshots.at(-1)!;
  for (const request of REQUESTS.slice(-2)) client.ask(request);
  cluster.restart(away);
  cluster.settle();
  cluster.retire(leader);
  cluster.run(2000);
  const entries = cluster.ledger.committed.map(({ entry }) => entry);
  const isSmall = (index: number) => index < entryCount || entries[index].bytes.length < 10_000;
  return { entries, smallEntries: [...entries.keys()].filter(isSmall), snapshot, messages: [...byKind.values()] };
}
