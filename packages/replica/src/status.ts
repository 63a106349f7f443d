import type { VersionRange } from '@rookery/codec';
import type { Consensus, DataStatus, MemberId, Membership } from '@rookery/consensus';
import type { Zxid } from '@rookery/protocol';
import { snapshotBytesOf, type State } from '@rookery/state';
import type { Clients } from './clients/clients.js';
import type { Packets, Traffic } from './clients/traffic.js';

export interface FollowerStatus {
  readonly id: MemberId;
  readonly durableZxid: Zxid;
  /** It has its vote, and holds the entry that opened this epoch. */
  readonly isSynced: boolean;
}

export interface ConsensusStatus {
  readonly epoch: number;
  readonly leaderId: MemberId | undefined;
  readonly isLeader: boolean;
  readonly dataStatus: DataStatus;
  readonly isDiskStuck: boolean;
  readonly membership: Membership;
  readonly lastZxid: Zxid;
  readonly committedZxid: Zxid;
  /** The age of the log write that is under way, or 0. */
  readonly pendingWriteMs: number;
  /** The members that are linked to this one, if it leads. */
  readonly followers: readonly FollowerStatus[];
}

export interface StateStatus {
  readonly appliedZxid: Zxid;
  readonly digest: number;
  readonly ensembleVersion: number;
  readonly nodes: number;
  readonly ephemerals: number;
  readonly sessions: number;
  /** The size of all paths and data, and about how large a snapshot of them is. */
  readonly contentBytes: number;
  readonly treeBytes: number;
}

export interface ClientsStatus {
  readonly connections: number;
  /** Requests that wait for their answer. */
  readonly outstanding: number;
  readonly packets: { readonly sinceStart: Packets; readonly sinceReset: Packets };
  readonly latency: Traffic['latency'];
  /** Pairs of a connection and a path, and how many paths and connections are in them. */
  readonly watches: number;
  readonly watchedPaths: number;
  readonly watchers: number;
  readonly endedSessions: { readonly expired: number; readonly closed: number };
}

/** All that monitoring can see of a replica, at one moment. */
export interface ReplicaStatus extends ConsensusStatus, StateStatus, ClientsStatus {
  readonly isReady: boolean;
  /** Whether it serves reads with no quorum. */
  readonly isReadOnly: boolean;
  readonly isRemoved: boolean;
  /** How many epochs this process has known a leader in. */
  readonly electionsSeen: number;
  /** Requests that have yet to be answered by a txn, those of closed connections included. */
  readonly forwarded: number;
  readonly supportedVersions: VersionRange;
}

export function consensusStatus(consensus: Consensus, now: number): ConsensusStatus {
  const { epoch, leaderId, leadership, dataStatus, isDiskStuck, membership, log } = consensus;
  const followers = [...(leadership?.followers ?? [])].map(([id, { durableZxid, isTrusted }]) => ({
    id,
    durableZxid,
    isSynced: isTrusted && durableZxid >= leadership!.openingZxid,
  }));
  const { lastZxid, committedZxid, writingSince = now } = log;
  const isLeader = leadership !== undefined;
  const pendingWriteMs = now - writingSince;
  return {
    epoch,
    leaderId,
    isLeader,
    dataStatus,
    isDiskStuck,
    membership,
    lastZxid,
    committedZxid,
    pendingWriteMs,
    followers,
  };
}

export const stateStatus = ({ appliedZxid, digest, version, tree, sessions }: State): StateStatus => ({
  appliedZxid,
  digest,
  ensembleVersion: version,
  nodes: tree.nodeCount,
  ephemerals: tree.ephemeralCount,
  sessions: sessions.size,
  contentBytes: tree.contentBytes,
  treeBytes: snapshotBytesOf(tree),
});

export function clientsStatus(clients: Clients, traffic: Traffic): ClientsStatus {
  const { connections } = clients;
  let outstanding = 0;
  for (const { inFlight } of connections) outstanding += inFlight;
  const packets = traffic.totals(connections);
  return {
    connections: connections.size,
    outstanding,
    packets,
    latency: traffic.latency,
    ...clients.counts(),
  };
}
