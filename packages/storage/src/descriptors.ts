import { MAX_OVERLAPPING_WRITES } from '@rookery/consensus';
import { MAX_OPEN_SNAPSHOTS } from './snapshot-sources.js';
import { MAX_READS } from './tasks.js';

/** An open LevelDB holds its LOCK, LOG, MANIFEST and .log files. None of ours has tables. */
const DATABASE = 4;
/** One in dataDir and one in dataLogDir. */
const LOCKS = 2 * DATABASE;
/** The one being written with its syncs, and either the one before it or the spare, which is made once that is closed. */
const SEGMENTS = 2 * DATABASE + MAX_OVERLAPPING_WRITES;
/** A member's own and a leader's, and as many again that were called off and are being closed. */
const SNAPSHOT_DRAFTS = 4;
/** The mark, a ballot being saved, a revoked snapshot being closed, and three that housekeeping opens in passing. */
const OTHERS = 6;

/** The most file descriptors that an open store holds at once. */
export const MAX_STORAGE_DESCRIPTORS = LOCKS + SEGMENTS + MAX_READS + MAX_OPEN_SNAPSHOTS + SNAPSHOT_DRAFTS + OTHERS;
