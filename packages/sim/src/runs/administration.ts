import { Membership } from '@rookery/consensus';
import { type Request, requests } from '@rookery/harness';
import { Op } from '@rookery/protocol';
import { SimClient } from '../clients/client.js';
import type { SimCluster } from '../cluster.js';
import type { SimMember } from '../world/member.js';
import { hasQuorum, specFor } from '../world/roles.js';

/** Sends one request from a session of its own, which is then left to expire. */
function administer<T>(cluster: SimCluster, request: Request<T>, onReply: () => void = () => {}): undefined {
  const { world, members } = cluster;
  const ready = members.filter((member) => member.isReady);
  const client = new SimClient(world, 'operator', world.settings.minSessionTimeoutMs);
  client.pings = false;
  client.moveTo(world.random.pick(ready.length > 0 ? ready : members)).send(request).onReply = onReply;
  return undefined;
}

/** Asks for any new list of voters and observers, however little it shares with the present one. */
export function reconfigure(cluster: SimCluster): undefined {
  const { random } = cluster.world;
  const voter = random.pick(cluster.members);
  const listed = cluster.members.filter((member) => member === voter || random.chance(0.7));
  const wanted = new Membership(listed.map((member) => specFor(member.id, member === voter || random.chance(0.75))));
  // The new voters need a quorum of sound disks. The leader cannot check that, since only a restart finds damage.
  if (!hasQuorum(wanted, (id) => cluster.member(id).disk.isSound)) return undefined;
  cluster.askedMemberships.add(wanted);
  const lines = wanted.members.map(({ id, address }) => `server.${id}=${address}`);
  return administer(cluster, requests.reconfig('', '', lines.join(',')), () => cluster.askedMemberships.delete(wanted));
}

export function moveLeader(cluster: SimCluster, { id }: SimMember): undefined {
  return administer(
    cluster,
    requests.raw(
      Op.MoveLeader,
      (writer) => writer.int(id),
      () => undefined,
    ),
  );
}

export function raiseVersion(cluster: SimCluster): undefined {
  const toNewest = requests.raw(
    Op.RaiseVersion,
    (writer) => writer.int(0),
    () => undefined,
  );
  return administer(cluster, toNewest);
}
