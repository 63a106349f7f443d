export { type Backup, readBackup, writeBackup } from './backup-file.js';
export { restore, safeEpoch } from './restore.js';
export { backUpMember, type Finding, inspectMember } from './stopped-member.js';
export { readImport } from './zookeeper/read-import.js';
export { findReceipt } from './zookeeper/receipt.js';
export { hasFiles, survey } from './zookeeper/survey.js';
export { takeOver } from './zookeeper/take-over.js';
