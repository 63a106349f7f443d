export { Consensus } from './consensus.js';
export { decodeEntry, encodeEntry, type Entry } from './entry.js';
export type { ConsensusHost, ConsensusOptions } from './host.js';
export type { Leadership } from './leadership.js';
export type { Ballot, DataStatus, LogStore } from './log-store.js';
export type { Log, LogBase, RecoveredLog } from './log.js';
export { type MemberId, Membership, type MemberSpec } from './membership.js';
export { CONSENSUS_MESSAGES, type Message as ConsensusMessage, Stage } from './messages.js';
export type { Provisional } from './provisional.js';
