export { MAX_STORAGE_DESCRIPTORS } from './descriptors.js';
export { StorageError, type StorageErrorCode } from './errors.js';
export { openStorage, type Storage, type StorageOptions } from './storage.js';

// For tools that fill or read a member's folders while no store is open on them.
export { readBallot } from './ballot-file.js';
export { codeOf, Damage, ioFailure, orDamage, readFailure } from './errors.js';
export { exists, moveDurably, namesIn, readSealed, remove, replaceFile, TEMPORARY, unlessMissing } from './files.js';
export { Folders } from './folders.js';
export { recover } from './recovery.js';
export { isInterrupted, seed, type SeedSnapshot } from './seed.js';
export { READ_AHEAD_BYTES, type Segment } from './segment.js';
export { SnapshotReader, SnapshotWriter } from './snapshot-file.js';
export { listSnapshots } from './snapshot-folder.js';
export type { Logger } from './tasks.js';
