export type { RecoveryTarget, SnapshotSink, SnapshotSource, SnapshotStore } from './snapshot-store.js';
