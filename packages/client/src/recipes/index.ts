export type { Election, Leader } from './election.js';
export type { Group, Member, Membership } from './group.js';
export type { Hold, LockOptions } from './lock.js';
