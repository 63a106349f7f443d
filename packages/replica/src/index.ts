export { digestOf } from './clients/authenticate.js';
export type { Connection } from './clients/connection.js';
export type { ClientSecurity, ClientSocket, Logger, ReplicaHost, ReplicaOptions } from './host.js';
export { listSessions } from './inspection/listings.js';
export { describeMembership } from './leader/reconfig.js';
export { type PeerMessage, peerMessageShape, Type as PeerType } from './messages.js';
export { Recovery } from './recovery.js';
export { Replica } from './replica.js';
export type { RecoveryTarget, SnapshotSink, SnapshotSource, SnapshotStore } from './snapshots/store.js';
