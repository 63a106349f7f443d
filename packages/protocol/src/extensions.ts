import type { Reader } from './reader.js';
import type { Writer } from './writer.js';
import type { Zxid } from './zxid.js';

/** Answers getData with `Capabilities` as JSON on Rookery, and NoNode on ZooKeeper. It is never listed as a child. */
export const CAPABILITIES_PATH = '/zookeeper/rookery';

export interface Capabilities {
  readonly extensions: readonly ('once' | 'changes' | 'childrenPage' | 'deleteRecursive')[];
  /** The highest id that the asking session has used in a Once request, or 0. */
  readonly lastRequestId: number;
  /** The largest request frame that this member takes. */
  readonly maxFrameBytes: number;
}

/** How many unacknowledged outcomes the ensemble remembers for one session. */
export const MAX_REMEMBERED_OUTCOMES = 4096;

/** The cursor zxid that starts a feed at the present. */
export const FROM_NOW = -1;
/** The cursor ordinal that lies past every change of its txn. */
export const WHOLE_TXN = 0x7fffffff;
/** So does every ordinal from this one up. Those below `WHOLE_TXN` also name an ensemble. */
export const FIRST_END_ORDINAL = 0x40000000;

/** A txn, and the place of a change within it. */
export interface FeedPosition {
  readonly zxid: Zxid;
  readonly ordinal: number;
}

export interface FeedCursor extends FeedPosition {
  /** Proves where the feed began. An empty one asks for a ticket, and a client that leaves it out is sent none. */
  readonly ticket?: Buffer | undefined;
}

export const endsTxn = ({ ordinal }: FeedPosition): boolean => ordinal >= FIRST_END_ORDINAL;

/** The last txn that lies wholly behind the position. */
export const lastWholeZxid = (position: FeedPosition): Zxid =>
  endsTxn(position) ? position.zxid : Math.max(position.zxid - 1, 0);

/** A cursor ends its record, which is how its ticket can be left out. */
export function writeFeedCursor(writer: Writer, { zxid, ordinal, ticket }: FeedCursor): Writer {
  writer.long(zxid).int(ordinal);
  return ticket === undefined ? writer : writer.buffer(ticket);
}

export function readFeedCursor(reader: Reader): FeedCursor {
  const position = { zxid: reader.long(), ordinal: reader.int() };
  return reader.remaining === 0 ? position : { ...position, ticket: Buffer.from(reader.buffer() ?? []) };
}

export interface FetchRequest {
  readonly feedId: number;
  readonly path: string;
  readonly after: FeedCursor;
}

export const writeFetchRequest = (writer: Writer, { feedId, path, after }: FetchRequest): Writer =>
  writeFeedCursor(writer.int(feedId).string(path), after);

export const readFetchRequest = (reader: Reader): FetchRequest => ({
  feedId: reader.int(),
  path: reader.string(),
  after: readFeedCursor(reader),
});

export const BackupStatus = { NotYet: 0, Chunk: 1, End: 2 } as const;
