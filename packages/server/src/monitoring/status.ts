import type { Replica } from '@rookery/replica';
import type { Storage } from '@rookery/storage';
import type { ServerConfig } from '../config/server-config.js';

/** What monitoring can see of a member. */
export interface Observed {
  readonly version: string;
  readonly config: ServerConfig;
  readonly replica: Replica;
  readonly storage: Pick<Storage<never>, 'sizes'>;
}

export type Mode = 'standalone' | 'leader' | 'follower' | 'observer' | 'read-only';

/** Tools choose what to expect by the number at the front, so it is that of the ZooKeeper whose protocol this is. */
export const versionLine = ({ version }: Observed): string => `3.9.5-rookery-${version}, built on 1970-01-01 00:00 UTC`;

export function modeOf({ config, replica }: Observed): Mode {
  const { leadership, membership } = replica.consensus;
  if (replica.clients.isReadOnly) return 'read-only';
  if (leadership !== undefined)
    return config.members.length < 2 && membership.version === 0 && config.standaloneEnabled ? 'standalone' : 'leader';
  return membership.members.find(({ id }) => id === config.myId)?.isVoter === false ? 'observer' : 'follower';
}

/** The figures of `mntr`, by ZooKeeper's names. */
export function monitorValues(observed: Observed) {
  const { clients, state, consensus } = observed.replica;
  const { traffic, connections } = clients;
  let [received, sent, outstanding] = [traffic.receivedByClosed, traffic.sentByClosed, 0];
  for (const connection of connections) {
    received += connection.received;
    sent += connection.output.sent;
    outstanding += connection.inFlight;
  }
  const mode = modeOf(observed);
  const { leadership, membership } = consensus;
  const learners = [...(leadership?.followers ?? [])];
  const synced = learners
    .filter(([, { trusted, durableZxid }]) => trusted && durableZxid >= leadership!.openingZxid)
    .map(([id]) => id);
  const syncedVoters = synced.filter((id) => membership.isVoter(id)).length;
  return {
    version: versionLine(observed),
    server_state: mode,
    avg_latency: Number(traffic.averageLatencyMs.toFixed(4)),
    max_latency: Math.round(traffic.maxLatencyMs),
    min_latency: Math.round(traffic.minLatencyMs),
    packets_received: received,
    packets_sent: sent,
    num_alive_connections: connections.size,
    outstanding_requests: outstanding,
    znode_count: state.tree.nodeCount,
    watch_count: clients.watches.count,
    ephemerals_count: state.tree.ephemeralCount,
    approximate_data_size: state.tree.contentBytes,
    global_sessions: state.sessions.size,
    uptime: Math.round(performance.now()),
    ...(mode !== 'standalone' && { quorum_size: membership.voters.length }),
    ...(mode === 'leader' && {
      learners: learners.length,
      followers: learners.filter(([id]) => membership.isVoter(id)).length,
      synced_followers: syncedVoters,
      synced_observers: synced.length - syncedVoters,
    }),
  };
}

/** The settings of `conf`, by ZooKeeper's names. */
export function configurationValues({ config, storage }: Observed): Record<string, string | number> {
  const { snapshotBytes, logBytes } = storage.sizes();
  const own = config.members.find(({ id }) => id === config.myId);
  return {
    clientPort: config.clientAddress.port,
    secureClientPort: -1,
    dataDir: config.dataDir,
    dataDirSize: snapshotBytes,
    dataLogDir: config.dataLogDir,
    dataLogSize: logBytes,
    tickTime: config.tickTimeMs,
    maxClientCnxns: config.maxConnectionsPerAddress,
    minSessionTimeout: config.minSessionTimeoutMs,
    maxSessionTimeout: config.maxSessionTimeoutMs,
    clientPortListenBacklog: config.clientPortListenBacklog,
    serverId: config.myId,
    ...(own && {
      initLimit: config.initLimit,
      syncLimit: config.syncLimit,
      quorumPort: own.peerAddresses.map(({ port }) => port).join('|'),
      peerType: Number(!own.isVoter),
    }),
  };
}
