import { requests } from '@rookery/harness';
import { Code, CreateMode } from '@rookery/protocol';
import type { SimClient, SimCluster, SimMember } from '@rookery/sim';
import { expect } from 'vitest';

/** Options under which a member that was away is sent a snapshot, and a restart loads one. */
export const SNAPSHOTS_ONLY = { snapshotAfterBytes: 1, logCacheBytes: 1, snapshotsRetained: 1 };

export const EPHEMERAL = { mode: CreateMode.Ephemeral };
export const SEQUENTIAL = { mode: CreateMode.PersistentSequential };

export const times = <T>(count: number, make: (index: number) => T) => Array.from({ length: count }, (_, i) => make(i));

export const timesLogged = (member: SimMember, message: string) =>
  member.logged.filter((line) => line.message === message).length;

/** The body of a reply that must be Ok. */
export function must(client: SimClient, request) {
  const { code, value } = client.ask(request);
  expect(code).toBe(Code.Ok);
  return value;
}

/** Creates nodes below `parent`, each in an entry of its own, and returns their names. */
export const createEach = (client: SimClient, parent: string, count: number): string[] =>
  times(count, () => must(client, requests.create(`${parent}/`, '', SEQUENTIAL)).path.slice(parent.length + 1));

/** Writes until each of the members has a snapshot of all that came before. */
export function snapshotAll(cluster: SimCluster, members = cluster.members.filter(({ isUp }) => isUp)) {
  const zxid = cluster.ledger.lastZxid;
  const client = cluster.connect(cluster.leader());
  const isDue = ({ disk }: SimMember) => (disk.snapshots.at(-1)?.zxid ?? 0) < zxid;
  while (members.some(isDue)) must(client, requests.sync('/'.padEnd(50_000)));
  must(client, requests.closeSession());
  cluster.settle(members);
}

export function powerCycle(cluster: SimCluster) {
  for (const member of cluster.members) cluster.powerCut(member);
  cluster.restart(...cluster.members);
  cluster.settle();
}
