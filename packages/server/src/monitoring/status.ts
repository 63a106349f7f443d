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

export type Mode = 'standalone' | 'leader' | 'follower';

/** Tools choose what to expect by the number at the front, so it is that of the ZooKeeper whose protocol this is. */
export const versionLine = ({ version }: Observed): string => `3.9.5-rookery-${version}, built on 1970-01-01 00:00 UTC`;

export function modeOf({ config, replica }: Observed): Mode {
  return config.members.length < 2 ? 'standalone' : replica.consensus.leadership ? 'leader' : 'follower';
}

/** The figures of `mntr`, by ZooKeeper's names. */
export function monitorValues(observed: Observed) {
  const { clients, state, consensus, options } = observed.replica;
  const { traffic, connections } = clients;
  let [received, sent, outstanding] = [traffic.receivedByClosed, traffic.sentByClosed, 0];
  for (const connection of connections) {
    received += connection.received;
    sent += connection.output.sent;
    outstanding += connection.inFlight;
  }
  const mode = modeOf(observed);
  const followers = [...(consensus.leadership?.followers.values() ?? [])];
  const openingZxid = consensus.leadership?.openingZxid ?? 0;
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
    ...(mode !== 'standalone' && { quorum_size: options.membership.voters.length }),
    ...(mode === 'leader' && {
      learners: followers.length,
      followers: followers.length,
      synced_followers: followers.filter(({ trusted, durableZxid }) => trusted && durableZxid >= openingZxid).length,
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
      peerType: 0,
    }),
  };
}
