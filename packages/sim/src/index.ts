export { Violation } from './checks/violation.js';
export type { Call } from './clients/call.js';
export type { SimClient } from './clients/client.js';
export * as extensions from './clients/extensions.js';
export { type ClusterOptions, SimCluster } from './cluster.js';
export { DISK_OPERATIONS, type DiskOperation } from './world/disk.js';
export type { SimMember } from './world/member.js';
