import { hostname, release } from 'node:os';
import type { MemberId } from '@rookery/consensus';
import { counterOf, epochOf, type Zxid } from '@rookery/protocol';
import type { Replica } from '@rookery/replica';
import type { Storage } from '@rookery/storage';
import type { ServerConfig } from '../config/server-config.js';
import type { Gossip } from '../peers/gossip.js';
import type { Meters } from './meters.js';
import { serverPackets, totalPackets } from './packets.js';

/** What monitoring can see of a member. */
export interface Observed {
  readonly version: string;
  readonly config: ServerConfig;
  readonly replica: Replica;
  readonly storage: Pick<Storage<never>, 'sizes'>;
  readonly meters: Meters;
  readonly gossip: Gossip;
}

/** ZooKeeper's names for a member that serves. */
const MODES = ['standalone', 'leader', 'follower', 'observer', 'read-only'] as const;
export const ROLES = [...MODES, 'loading', 'electing', 'syncing', 'stalled', 'removed'] as const;
export type Mode = (typeof MODES)[number];

/** Tools choose what to expect by the number at the front, so it is that of the ZooKeeper whose protocol this is. */
export const versionLine = ({ version }: Observed): string => `3.9.5-rookery-${version}, built on 1970-01-01 00:00 UTC`;

export function modeOf({ config, replica }: Observed): Mode {
  const { leadership, membership } = replica.consensus;
  if (replica.clients.isReadOnly) return 'read-only';
  if (leadership !== undefined)
    return config.members.length < 2 && membership.version === 0 && config.standaloneEnabled ? 'standalone' : 'leader';
  return membership.members.find(({ id }) => id === config.myId)?.isVoter === false ? 'observer' : 'follower';
}

export const isServing = ({ replica }: Observed): boolean =>
  replica.isReady || (replica.clients.isReadOnly && !replica.isRemoved);

export function roleOf(observed: Observed): (typeof ROLES)[number] {
  const { leaderId, isDiskStuck } = observed.replica.consensus;
  if (isServing(observed)) return modeOf(observed);
  if (observed.replica.isRemoved) return 'removed';
  return isDiskStuck ? 'stalled' : leaderId === undefined ? 'electing' : 'syncing';
}

/** Across epochs only the newer one's txns can be counted, so there it is a lower bound. */
export const txnsBetween = (behind: Zxid, ahead: Zxid): number =>
  epochOf(behind) < epochOf(ahead) ? counterOf(ahead) + 1 : Math.max(0, ahead - behind);

/** Empty unless this member leads. */
export function followerLags({ replica }: Observed): [member: MemberId, txns: number][] {
  const { leadership, log } = replica.consensus;
  return [...(leadership?.followers ?? [])].map(([id, { durableZxid }]) => [
    id,
    txnsBetween(durableZxid, log.lastZxid),
  ]);
}

/** The figures of `mntr`, by ZooKeeper's names. */
export function monitorValues(observed: Observed) {
  const { clients, state, consensus } = observed.replica;
  const { traffic, connections } = clients;
  const { received, sent } = serverPackets(observed.replica);
  const { outstanding } = totalPackets(observed.replica);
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
    secureClientPort: config.security.secureAddress?.port ?? -1,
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

export const environmentValues = (observed: Observed): Record<string, string> => ({
  'zookeeper.version': versionLine(observed),
  'rookery.version': observed.version,
  'host.name': hostname(),
  'node.version': process.versions.node,
  'os.name': process.platform,
  'os.arch': process.arch,
  'os.version': release(),
});
