import type { SimCluster } from '../cluster.js';
import { DISK_OPERATIONS } from '../world/disk.js';
import type { SimMember } from '../world/member.js';
import { hasQuorum } from '../world/roles.js';
import { moveLeader, reconfigure } from './administration.js';

/** Harms a member, and returns what ends the harm, if time alone does not. */
export type Fault = (cluster: SimCluster, member: SimMember) => (() => void) | void;

const HOUR_MS = 3_600_000;

const anotherThan = ({ members, world }: SimCluster, member: SimMember): SimMember =>
  members.length === 1 ? member : world.random.pick(members.filter((other) => other !== member));

/** Whether the voters that would still have their data make a quorum, now and after any change that is on its way. */
function canLose(cluster: SimCluster, member: SimMember): boolean {
  const memberships = [cluster.ledger.membership, ...cluster.askedMemberships];
  return memberships.every((each) => hasQuorum(each, (id) => id !== member.id && cluster.member(id).disk.isSound));
}

/** Whether the member may forget that it ever had data. If every voter did, they would found a new ensemble. */
const mayForget = (cluster: SimCluster, member: SimMember): boolean =>
  cluster.members[0]!.membership.voters.some(
    (id) => id !== member.id && cluster.member(id).disk.ballot.dataStatus !== 'new',
  );

function cut(cluster: SimCluster, pairs: readonly (readonly [{ name: string }, { name: string }])[]): () => void {
  const routes = pairs.map(([from, to]) => cluster.route(from, to));
  for (const route of routes) route.cut();
  return () => routes.forEach((route) => route.mend());
}

function separate(cluster: SimCluster, side: readonly SimMember[], others: readonly { name: string }[]): () => void {
  const pairs = side.flatMap((one) => others.map((other) => [one, other] as const));
  return cut(cluster, [...pairs, ...pairs.map(([one, other]) => [other, one] as const)]);
}

const outside = ({ members }: SimCluster, side: readonly SimMember[]): SimMember[] =>
  members.filter((member) => !side.includes(member));

const stopping =
  (stop: (cluster: SimCluster, member: SimMember) => void): Fault =>
  (cluster, member) => {
    stop(cluster, member);
    return () => cluster.restart(member);
  };

const powerCut = (cluster: SimCluster, member: SimMember): void =>
  cluster.powerCut(member, cluster.world.random.pick(['dropped', 'torn']));

export const FAULTS = {
  crash: stopping((cluster, member) => cluster.crash(member)),
  'power cut': stopping(powerCut),
  retirement: stopping((cluster, member) => cluster.retire(member)),
  'quick restart': (cluster, member) => {
    powerCut(cluster, member);
    cluster.restart(member);
  },
  blackout: (cluster) => {
    for (const member of cluster.members) powerCut(cluster, member);
    return () => cluster.restart(...cluster.members.filter(() => cluster.world.random.chance(0.8)));
  },
  wipe: (cluster, member) => {
    if (!canLose(cluster, member)) return;
    cluster.wipe(member, mayForget(cluster, member) ? cluster.world.random.pick(['new', 'repairing']) : 'repairing');
    return () => cluster.restart(member);
  },
  'damaged snapshot': (cluster, member) => {
    const snapshot = member.disk.snapshots.at(-1);
    if (snapshot === undefined || !canLose(cluster, member)) return;
    snapshot.isDamaged = true;
  },
  pause: (cluster, member) => {
    cluster.pause(member);
    return () => cluster.resume(member);
  },
  'slow disk': ({ world: { settings, random } }, { disk }) => {
    disk.delayMs = settings.electionTimeoutMs * random.spread(0.05, 2);
    return () => (disk.delayMs = settings.diskDelayMs);
  },
  'hung disk': ({ world: { random } }, { disk }) => {
    disk.hang(...(random.chance(0.7) ? [] : [random.pick(DISK_OPERATIONS)]));
    return () => disk.mend();
  },
  'failing disk': (cluster, member) => {
    member.disk.fail();
    return () => {
      member.disk.mend();
      cluster.restart(member);
    };
  },
  isolation: (cluster, member) => separate(cluster, [member], outside(cluster, [member])),
  partition: (cluster, member) => {
    const side = [member, anotherThan(cluster, member)];
    return separate(cluster, side, outside(cluster, side));
  },
  'partial partition': (cluster, member) => separate(cluster, [member], [anotherThan(cluster, member)]),
  'one-way partition': (cluster, member) => {
    const { random } = cluster.world;
    const isDeaf = random.chance(0.5);
    const others = random.chance(0.5) ? outside(cluster, [member]) : [anotherThan(cluster, member)];
    return cut(
      cluster,
      others.map((other) => (isDeaf ? [other, member] : [member, other])),
    );
  },
  'slow link': (cluster, member) => {
    const { settings, random } = cluster.world;
    const other = random.chance(0.7) ? anotherThan(cluster, member) : random.pick(cluster.clients.slice(-4));
    const route = random.chance(0.5) ? cluster.route(member, other) : cluster.route(other, member);
    route.delayMs = settings.electionTimeoutMs * random.spread(0.05, 2);
    return () => (route.delayMs = settings.networkDelayMs);
  },
  'broken link': (cluster, member) => cluster.breakLink(member, anotherThan(cluster, member)),
  'clients cut off': (cluster, member) => separate(cluster, [member], cluster.clients.slice(-4)),
  'clock step': (cluster, member) => cluster.stepWallClock(member, cluster.world.random.between(-HOUR_MS, HOUR_MS)),
  reconfig: reconfigure,
  'leader move': moveLeader,
} satisfies Record<string, Fault>;

export type FaultName = keyof typeof FAULTS;
