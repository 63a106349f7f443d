export { Consensus } from './consensus.js';
export { decodeEntry, encodeEntry, type Entry } from './entry.js';
export type { ConsensusHost, ConsensusOptions } from './host.js';
export type { Leadership } from './leadership.js';
export type { Ballot, LogStore, MemberId, Standing } from './log-store.js';
export type { Log, RecoveredLog } from './log.js';
export { Membership, type MemberSpec } from './membership.js';
export {
  type Message as ConsensusMessage,
  messageShape as consensusMessageShape,
  Type as ConsensusType,
} from './messages.js';
export type { Provisional } from './provisional.js';
