export { decodeEntry, encodeEntry, type Entry } from './entry.js';
export type { Ballot, LogStore, MemberId, Standing } from './log-store.js';
