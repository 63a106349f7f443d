export { MAX_STORAGE_DESCRIPTORS } from './descriptors.js';
export { StorageError, type StorageErrorCode } from './errors.js';
export { openStorage, type Storage, type StorageOptions } from './storage.js';
export { type Backup, readBackup, writeBackup } from './offline/backup-file.js';
export { restore, safeEpoch } from './offline/restore.js';
export { backUpMember, type Finding, inspectMember } from './offline/stopped-member.js';
export { readImport } from './zookeeper/read-import.js';
export { findReceipt } from './zookeeper/receipt.js';
export { hasFiles, survey } from './zookeeper/survey.js';
