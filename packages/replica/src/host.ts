import type { ConsensusOptions, LogStore, MemberId, MemberSpec, SnapshotStore } from '@rookery/consensus';
import type { CloseLimits } from '@rookery/state';
import type { PeerMessage } from './messages.js';

/** What clients must prove, what it earns them, and whether hard quotas bind them. */
export interface ClientSecurity {
  /** Each is `scheme:id`, and passes every ACL. */
  readonly superIdentities: readonly string[];
  /** Passwords by user. Undefined switches SASL off. */
  readonly saslUsers?: ReadonlyMap<string, string> | undefined;
  readonly enforceQuota?: boolean;
  readonly keepsFailedSaslClients?: boolean;
  /** A connection needs an identity in one of these before it is served. */
  readonly requiredSchemes?: readonly string[] | undefined;
}

export interface ReplicaOptions extends ConsensusOptions {
  readonly minSessionTimeoutMs: number;
  readonly maxSessionTimeoutMs: number;
  readonly maxFrameBytes: number;
  /** The heap that all connections' watches and feeds may take. */
  readonly maxWatchBytes: number;
  readonly ttlNodesEnabled: boolean;
  readonly containerCheckIntervalMs: number;
  readonly containerMaxNeverUsedMs: number;
  readonly security?: ClientSecurity;
  readonly skipAcl: boolean;
  readonly superDigest: string | undefined;
  readonly digestAlgorithm: string;
  readonly snapshotAfterBytes: number;
  /** Whether a member without a quorum serves reads to clients that ask for that. */
  readonly readOnlyModeEnabled: boolean;
  /** In place of `CLOSE_LIMITS`. The simulator lowers them, so that a few ephemerals make a close of several txns. */
  readonly closeLimits?: CloseLimits | undefined;
  /** The fewest voters that reconfig may leave. */
  readonly minVoters: number;
  /** Reads reconfig's `server.N=...` items. Undefined if any is wrong, or two collide. */
  readonly parseMembers: (items: readonly string[]) => MemberSpec[] | undefined;
}

export type Logger = Record<'debug' | 'info' | 'warn' | 'error', (fields: object, message: string) => void>;

/** All that a replica takes from outside. */
export interface ReplicaHost {
  readonly log: LogStore;
  readonly snapshots: SnapshotStore;
  readonly logger: Logger;
  /** Takes the records of the audit log, if that is on. */
  readonly audit?: ((record: object) => void) | undefined;
  /** Monotonic milliseconds, from 0 or more. */
  now(): number;
  /** Milliseconds since 1970. It gives nodes their ctime and mtime, and so times TTLs, and nothing else. */
  wallTime(): number;
  /** From 0 up to 1. */
  random(): number;
  /** Unguessable. */
  randomBytes(length: number): Buffer;
  /** While a link is up it delivers in order. What is sent while it is down, or is in flight when it breaks, is lost. */
  send(to: MemberId, message: PeerMessage): void;
  /** As in `ConsensusHost`. Whatever can wait, such as entries, forwards and snapshots, is sent only while this is true. */
  hasRoom(to: MemberId): boolean;
  /** Ends what a step has to say to other members. */
  flush(): void;
  /** Asks for `Replica.step` to be called soon, after the input that is already waiting. */
  wake(): void;
  /** For metrics: a batch of this member's requests has been applied, this long after it was forwarded. */
  committed?(latencyMs: number, requests: number): void;
  /** The tree has been let go, and one as large is about to be loaded. */
  stateDropped?(): void;
  /** As in `ConsensusHost`. */
  mayFound(): boolean;
  /**
   * The member is in step with a leader, and its logged or applied membership is not the one last reported. The call
   * comes before the reconfig is answered, and before a leader takes the next step of the change.
   */
  membershipChanged(): void;
  /** This member's state differs from another's, so it must stop. If `outvoted`, a quorum showed that it is the wrong one. */
  diverged(outvoted: boolean): void;
}

/** A client's connection. No method calls back into the replica before it returns. */
export interface ClientSocket {
  /** The peer's IP address. */
  readonly address: string;
  readonly port: number;
  /** The subject of the trusted certificate that it showed, if any. */
  readonly certifiedName?: string | undefined;
  /** Written but not yet taken by the network. `Connection.drained` is called when a large amount has gone. */
  readonly bufferedBytes: number;
  /** True if it is done with `bytes`. Otherwise it keeps them, and they must not change. */
  write(bytes: Buffer): boolean;
  pause(): void;
  resume(): void;
  /** What was written is still sent, if the client reads it soon. */
  close(): void;
  /** Closes it now, even after `close`, and lets go of what is unsent. Later writes are ignored. */
  abort(): void;
}
