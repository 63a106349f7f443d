// The change feed's records, in both directions. docs/protocol.md describes them.
import type { Bytes } from './bytes.js';
import { Code } from './codes.js';
import type { Reader } from './reader.js';
import { readStat, type Stat } from './records.js';
import type { Writer } from './writer.js';
import type { Zxid } from './zxid.js';

/** The cursor zxid that starts a feed at the present. */
export const FROM_NOW = -1;
/** The cursor ordinal that lies past every change of its txn. */
export const WHOLE_TXN = 0x7fffffff;
/** Every ordinal from this one up lies past its whole txn too. Those below `WHOLE_TXN` also identify an ensemble. */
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

/** A cursor is always the last field of its record, so a reader can tell when the ticket is left out. */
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

export const writeCancelRequest = (writer: Writer, feedId: number): Writer => writer.int(feedId);

/** Returns the id of the feed. */
export const readCancelRequest = (reader: Reader): number => reader.int();

export interface FeedChange extends FeedPosition {
  /** An `EventType`, other than ChildrenChanged. */
  readonly type: number;
  readonly path: string;
  /** A view of the frame: copy it if it is kept. */
  readonly data: Buffer | null;
  readonly stat: Stat;
}

export interface FeedDelivery {
  readonly feedId: number;
  readonly code: number;
  readonly changes: readonly FeedChange[];
  /** Undefined unless the code is Ok. */
  readonly reached: FeedCursor | undefined;
}

/** Writes the body of a delivery that refuses its fetch. */
export const writeFeedRefusal = (writer: Writer, feedId: number, code: Code): Writer => writer.int(feedId).int(code);

/** Writes the body of a delivery one change at a time, so that a member need not gather the changes first. */
export class DeliveryWriter {
  readonly #writer: Writer;
  readonly #countAt: number;
  #count = 0;

  constructor(writer: Writer, feedId: number) {
    this.#writer = writer;
    this.#countAt = writer.int(feedId).int(Code.Ok).reserve(4);
  }

  get isEmpty(): boolean {
    return this.#count === 0;
  }

  /** `image` is where the node's data and Stat lie, already encoded, and `imageBytes` is their length. */
  add(
    type: number,
    { zxid, ordinal }: FeedPosition,
    path: string,
    image: { readonly bytes: Bytes; readonly at: number },
    imageBytes: number,
  ): void {
    this.#writer.int(type).long(zxid).int(ordinal).string(path).range(image.bytes, image.at, imageBytes);
    this.#count++;
  }

  end(reached: FeedCursor): void {
    writeFeedCursor(this.#writer, reached).bytes.view.setInt32(this.#countAt, this.#count);
  }
}

const readChange = (reader: Reader): FeedChange => ({
  type: reader.int(),
  zxid: reader.long(),
  ordinal: reader.int(),
  path: reader.string(),
  data: reader.buffer(),
  stat: readStat(reader),
});

export function readDelivery(reader: Reader): FeedDelivery {
  const feedId = reader.int();
  const code = reader.int();
  if (code !== Code.Ok) return { feedId, code, changes: [], reached: undefined };
  return { feedId, code, changes: reader.vector(readChange), reached: readFeedCursor(reader) };
}
