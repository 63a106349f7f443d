import { hostname, release } from 'node:os';
import type { MemberId } from '@rookery/consensus';
import type { Gossip } from '@rookery/mesh';
import { counterOf, epochOf, type Zxid } from '@rookery/protocol';
import type { Replica, ReplicaStatus } from '@rookery/replica';
import type { Storage } from '@rookery/storage';
import type { ServerConfig } from '../config/server-config.js';
import type { Meters } from './meters.js';

/** What monitoring can see of a member. */
export interface Observed {
  readonly version: string;
  readonly config: ServerConfig;
  readonly replica: Pick<Replica, 'status' | 'listings' | 'resetStatistics'>;
  readonly storage: Pick<Storage<never>, 'sizes'>;
  readonly meters: Meters;
  readonly gossip: Gossip;
  /** When the first certificate of each TLS endpoint's chain expires, in milliseconds since 1970. */
  certificateExpiries(): { readonly clients: number | undefined; readonly peers: number | undefined };
}

/** ZooKeeper's names for a member that serves. */
const MODES = ['standalone', 'leader', 'follower', 'observer', 'read-only'] as const;
export const ROLES = [...MODES, 'loading', 'electing', 'syncing', 'stalled', 'removed'] as const;
export type Mode = (typeof MODES)[number];

/**
 * Tools decide which features to use by the leading number, so it is the version of ZooKeeper whose protocol Rookery
 * speaks.
 */
export const versionLine = ({ version }: Observed): string => `3.9.5-rookery-${version}, built on 1970-01-01 00:00 UTC`;

export function modeOf(config: ServerConfig, { isReadOnly, isLeader, membership }: ReplicaStatus): Mode {
  if (isReadOnly) return 'read-only';
  if (isLeader)
    return config.members.length < 2 && membership.version === 0 && config.standaloneEnabled ? 'standalone' : 'leader';
  return membership.members.find(({ id }) => id === config.myId)?.isVoter === false ? 'observer' : 'follower';
}

export const isServing = ({ isReady, isReadOnly, isRemoved }: ReplicaStatus): boolean =>
  isReady || (isReadOnly && !isRemoved);

export function roleOf(config: ServerConfig, status: ReplicaStatus): (typeof ROLES)[number] {
  if (isServing(status)) return modeOf(config, status);
  if (status.isRemoved) return 'removed';
  return status.isDiskStuck ? 'stalled' : status.leaderId === undefined ? 'electing' : 'syncing';
}

/**
 * How many txns lie between two zxids. If their epochs differ, only those of the newer epoch can be counted, so the
 * result is a lower bound.
 */
export const txnsBetween = (behind: Zxid, ahead: Zxid): number =>
  epochOf(behind) < epochOf(ahead) ? counterOf(ahead) + 1 : Math.max(0, ahead - behind);

/** Empty unless this member leads. */
export const followerLags = ({ followers, lastZxid }: ReplicaStatus): { member: MemberId; txns: number }[] =>
  followers.map(({ id, durableZxid }) => ({ member: id, txns: txnsBetween(durableZxid, lastZxid) }));

/** The figures of `mntr`, by ZooKeeper's names. */
export function monitorValues(observed: Observed, status = observed.replica.status()) {
  const { latency, packets, membership, followers: learners } = status;
  const mode = modeOf(observed.config, status);
  const synced = learners.filter(({ isSynced }) => isSynced);
  const syncedVoters = synced.filter(({ id }) => membership.isVoter(id)).length;
  return {
    version: versionLine(observed),
    server_state: mode,
    avg_latency: Number(latency.averageMs.toFixed(4)),
    max_latency: Math.round(latency.maxMs),
    min_latency: Math.round(latency.minMs),
    packets_received: packets.sinceReset.received,
    packets_sent: packets.sinceReset.sent,
    num_alive_connections: status.connections,
    outstanding_requests: status.outstanding,
    znode_count: status.nodes,
    watch_count: status.watches,
    ephemerals_count: status.ephemerals,
    approximate_data_size: status.contentBytes,
    global_sessions: status.sessions,
    uptime: Math.round(performance.now()),
    ...(mode !== 'standalone' && { quorum_size: membership.voters.length }),
    ...(mode === 'leader' && {
      learners: learners.length,
      followers: learners.filter(({ id }) => membership.isVoter(id)).length,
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
