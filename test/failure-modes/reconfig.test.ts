import { Membership } from '@rookery/consensus';
import { requests } from '@rookery/harness';
import { Code } from '@rookery/protocol';
import { SimCluster } from '@rookery/sim';
import { expect, test } from 'vitest';
import { SNAPSHOTS_ONLY, times } from '../support/simulated.js';

const RUNS = Number(process.env.FUZZ_RUNS ?? 8);
const IDS = [1, 2, 3, 4, 5, 6];

const specOf = (id: number, role = 'participant') => ({ id, isVoter: role === 'participant', address: role });
const parseMembers = (items) => items.map((item) => specOf(Number(/\d+/.exec(item)![0]), item.split('=')[1]));

/** Three founders, and three servers that each add themselves to the founders' list. No file is ever updated. */
function start(seed: number) {
  const snapshots = seed % 2 === 0 ? SNAPSHOTS_ONLY : {};
  const cluster = new SimCluster({
    seed,
    voters: IDS,
    reconfigEnabled: true,
    skipAcl: true,
    parseMembers,
    ...snapshots,
  });
  for (const member of cluster.members) {
    member.rewriteFile(new Membership([...new Set([1, 2, 3, member.id])].map((id) => specOf(id))));
  }
  // The dataStatus checks judge quorums by the files, so these replace them.
  const { observers } = cluster.world;
  const leaders = new Map();
  const digests = new Map();
  observers.length = 0;
  observers.push({
    stepped(process) {
      const { consensus, state } = process.replica;
      if (consensus.leadership) agree(leaders, consensus.epoch, process.member.id);
      agree(digests, state.appliedZxid, state.digest);
    },
  });
  cluster.restart(...cluster.members);
  cluster.runUntil(() => cluster.members.every(({ isReady }) => isReady));
  return cluster;
}

function agree(seen: Map<number, number>, key: number, value: number) {
  if (!seen.has(key)) seen.set(key, value);
  else if (seen.get(key) !== value) throw new Error(`members disagree at ${key}: ${seen.get(key)} and ${value}`);
}

function injectFault(cluster: SimCluster) {
  const { members, world } = cluster;
  const victim = (world.random.chance(0.5) && cluster.findLeader()) || world.random.pick(members);
  const mayWipe = members.every(({ disk }) => disk.ballot.dataStatus === 'trusted');
  world.random.pick([
    () => cluster.crash(victim),
    () => cluster.powerCut(victim),
    () => cluster.retire(victim),
    () => cluster.partition([victim, world.random.pick(members)]),
    () => cluster.breakLink(victim, world.random.pick(members)),
    () => mayWipe && cluster.wipe(victim),
  ])();
}

test.each(times(RUNS, (i) => i + 1))('changes of membership amid faults lose nothing and end (seed %i)', (seed) => {
  const cluster = start(seed);
  const { members, world } = cluster;
  const { random } = world;
  const writes = new Map();
  for (let round = 0; round < 8; round++) {
    const client = cluster.connect(random.pick(members.filter(({ isReady }) => isReady)));
    // The member was about to stop.
    if (client.state !== 'connected') continue;
    const shuffled = IDS.map((id) => [random.next(), id]).sort(([one], [other]) => one - other);
    const voterCount = 3 + random.below(3);
    const lines = shuffled
      .slice(0, voterCount + random.below(2))
      .map(([, id], i) => `server.${id}=${i < voterCount ? 'participant' : 'observer'}`);
    const write = (name: string) => writes.set(name, client.send(requests.create(`/${name}`)));
    write(`before-${round}`);
    client.send(requests.reconfig('', '', lines.join()));
    write(`after-${round}`);
    for (let faults = 1 + random.below(3); faults > 0; faults--) {
      cluster.run(random.next() * (random.chance(0.7) ? 10 : 1200));
      injectFault(cluster);
    }
    cluster.run(random.next() * 1500);
    cluster.heal();
    cluster.runUntil(() => {
      cluster.restart(...members);
      return members.every(({ isInStep, process }) => isInStep && !process.replica.consensus.membership.isJoint);
    }, 30_000);
  }

  cluster.run(2000);
  cluster.restart(...members);
  cluster.runUntil(() => members.every(({ isInStep }) => isInStep), 30_000);
  cluster.runUntil(() => [...writes.values()].every((call) => !call.isPending), 30_000);
  const names = cluster.agreedChildren('/');
  const answered = [...writes].filter(([, call]) => !call.isLost);
  // One that ran twice would be answered NodeExists.
  expect(answered.filter(([name, { reply }]) => reply?.code !== Code.Ok || !names.includes(name))).toEqual([]);
  expect(cluster.leader().replica.consensus.membership.version).toBeGreaterThan(0);
});
