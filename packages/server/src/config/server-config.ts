import type { HostPort } from '@rookery/protocol';
import type { SecurityConfig } from './security.js';

export type Address = HostPort;

export interface ListenAddress {
  /** Undefined means every interface. */
  readonly host: string | undefined;
  readonly port: number;
}

/** One `server.N=` line. */
export interface MemberConfig {
  readonly id: number;
  /** Where peers reach it: one address, or several to try in turn. */
  readonly peerAddresses: readonly Address[];
  /** False for an observer. */
  readonly isVoter: boolean;
  /** The line's value as ZooKeeper publishes it in /zookeeper/config. */
  readonly published: string;
}

/** Everything that a member is started with, checked and with defaults filled in. */
export interface ServerConfig {
  /** The path of zoo.cfg. Undefined for the built-in configuration. */
  readonly file: string | undefined;
  readonly dynamicConfigFile: string | undefined;
  /** The version of the reconfig that wrote `members`, or 0 if a person did. */
  readonly membersVersion: number;
  /** 0 for a standalone server that has no `server.N` line. */
  readonly myId: number;
  /** Sorted by id. Empty for a standalone server that has no `server.N` line. */
  readonly members: readonly MemberConfig[];
  readonly reconfigEnabled: boolean;
  /** Whether reconfig must leave at least two voters. */
  readonly standaloneEnabled: boolean;
  readonly readOnlyModeEnabled: boolean;
  readonly dataDir: string;
  readonly dataLogDir: string;
  /** `clientPortAddress`. It applies unless the member's own line names a host for clients. */
  readonly clientHost: string | undefined;
  /** It is `security.secureAddress` itself if there is no plain port. */
  readonly clientAddress: ListenAddress;
  /** Java's `preferIPv4Stack` and `preferIPv6Addresses`. */
  readonly usesIpv4Only: boolean;
  readonly prefersIpv6: boolean;
  readonly clientPortListenBacklog: number;
  readonly quorumListenOnAllIps: boolean;
  readonly tickTimeMs: number;
  readonly initLimit: number;
  readonly syncLimit: number;
  readonly minSessionTimeoutMs: number;
  readonly maxSessionTimeoutMs: number;
  readonly heartbeatMs: number;
  readonly electionTimeoutMs: number;
  /** 0 for no limit. */
  readonly maxConnectionsPerAddress: number;
  /** 0 for no limit. */
  readonly maxConnections: number;
  readonly openFileLimit: number;
  readonly maxFrameBytes: number;
  readonly handshakeTimeoutMs: number;
  readonly ttlNodesEnabled: boolean;
  readonly containerCheckIntervalMs: number;
  /** 0 keeps a container that never had a child for ever. */
  readonly containerMaxNeverUsedMs: number;
  readonly security: SecurityConfig;
  readonly skipAcl: boolean;
  readonly superDigest: string | undefined;
  /** A hash name that node:crypto knows. */
  readonly digestAlgorithm: string;
  /** The enabled four-letter words; `*` stands for all. */
  readonly fourLetterWords: readonly string[];
  readonly adminEnabled: boolean;
  readonly adminHost: string;
  /** Undefined means port 8080 if that is free, and otherwise no admin server. */
  readonly adminPort: number | undefined;
  /** A snapshot is taken once the log has grown by this much, or by more for a large tree. */
  readonly snapshotAfterBytes: number;
  /** Whether ZooKeeper's logs may be imported with no snapshot before them. */
  readonly trustsEmptySnapshot: boolean;
  readonly snapshotsRetained: number;
  /** The log is kept at least this far back, for change feeds and for members that were away. */
  readonly historyRetainedBytes: number;
  readonly logLevel: 'debug' | 'info' | 'warn' | 'error';
}

/** Whether another member could repair this one. */
export const hasPeers = ({ members, myId }: ServerConfig): boolean =>
  members.some(({ id, isVoter }) => isVoter && id !== myId);
