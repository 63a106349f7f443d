import { requests } from '@rookery/harness';
import { Code, Op, Perm, Writer } from '@rookery/protocol';
import { extensions, SimCluster, type SimMember } from '@rookery/sim';
import { expect, test, vi } from 'vitest';
import { must, times } from '../support/simulated.js';

const FLOODERS = 20;
const CHILDREN = 1000;
/** Far above the true cost, so that a small tree weighs as much as a huge one. */
const LOOK_MS = 0.008;

/** Makes simulated time pass while the member reads its tree, which is what a request spends its time on. */
function chargeForWork(cluster: SimCluster, member: SimMember) {
  const { paths, children } = member.replica.state.tree;
  const charged = (look) => (where) => ((cluster.world.clock.now += LOOK_MS), look(where));
  paths.find = charged(paths.find.bind(paths));
  // Each step from one child to the next calls this.
  children.first = charged(children.first.bind(children));
}

const FLOODS = {
  'light reads': times(2000, () => requests.getData('/big')),
  writes: times(200, () => requests.setData('/big', 'x')),
  'costly reads': times(5, () => requests.getChildren('/big')),
  'costly reads behind writes': times(3, () => [requests.sync('/'), requests.getChildren('/big')]).flat(),
  'costly writes that fail': times(3, () => extensions.deleteRecursive('/big')),
};

test('a ping does not wait for the costly reads that arrived with it', () => {
  const cluster = SimCluster.start({ voters: 1, nodes: ['/big'] });
  const leader = cluster.leader();
  const accepts = vi.spyOn(leader.replica, 'accept');
  const clients = times(4, () => cluster.connect(leader));
  const [first, second, pinger, splitter] = accepts.mock.results.map(({ value }) => value);
  must(clients[0]!, requests.multi(times(2 * CHILDREN, (i) => requests.create(`/big/${i}`))));
  const frame = (opcode: number, write = (out: Writer) => out) => {
    const out = new Writer();
    const start = out.beginFrame();
    write(out.int(1).int(opcode));
    return out.endFrame(start).take();
  };
  const answersAtOnce = (connection, chunk: Buffer) => {
    const before = connection.packets.sent;
    connection.receive(chunk);
    return connection.packets.sent > before;
  };
  const ping = frame(Op.Ping);
  const listing = frame(Op.GetChildren, (out) => out.string('/big').bool(false));
  const endsLikePing = frame(Op.GetChildren, (out) => out.string('/big').bool(false).raw(ping));
  splitter.receive(endsLikePing.subarray(0, -ping.length));
  chargeForWork(cluster, leader);
  expect(answersAtOnce(first, listing)).toBe(true);
  expect(answersAtOnce(second, listing)).toBe(false);
  expect(answersAtOnce(second, ping)).toBe(false);
  expect(answersAtOnce(splitter, ping)).toBe(false);
  expect(answersAtOnce(pinger, ping)).toBe(true);
});

test.each(Object.keys(FLOODS))('a flood of %s holds up neither pings nor heartbeats', (name) => {
  const cluster = SimCluster.start({ nodes: ['/big'] });
  const leader = cluster.leader();
  const { epoch } = leader.replica.consensus;
  const bystander = cluster.connect(leader);
  const undeletable = { acl: [{ perms: Perm.Read | Perm.Create, scheme: 'world', id: 'anyone' }] };
  const children = times(CHILDREN, (i) => requests.create(`/big/${i}`));
  must(
    bystander,
    requests.multi([...children, requests.create('/big/z', '', undeletable), requests.create('/big/z/z')]),
  );
  const flooders = times(FLOODERS, () => cluster.connect(leader, { timeoutMs: 40_000 }));

  chargeForWork(cluster, leader);
  let [steppedAt, longestGapMs, slowestPingMs] = [cluster.now, 0, 0];
  cluster.world.observers.push({
    stepped({ member }) {
      if (member !== leader) return;
      longestGapMs = Math.max(longestGapMs, cluster.now - steppedAt);
      steppedAt = cluster.now;
    },
  });
  const lastCalls = flooders.map((flooder) => FLOODS[name].map((request) => flooder.send(request)).at(-1));
  while (lastCalls.some((call) => call.isPending)) {
    const sentAt = cluster.now;
    must(bystander, requests.ping());
    slowestPingMs = Math.max(slowestPingMs, cluster.now - sentAt);
  }
  const code = name.endsWith('fail') ? Code.NoAuth : Code.Ok;
  expect(lastCalls.map(({ reply }) => reply?.code)).toEqual(times(FLOODERS, () => code));
  expect(longestGapMs).toBeLessThan(150);
  expect(slowestPingMs).toBeLessThan(500);
  expect(cluster.members.map(({ replica }) => replica.consensus.epoch)).toEqual([epoch, epoch, epoch]);
});
