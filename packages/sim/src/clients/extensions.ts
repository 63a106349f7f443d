import { type Request, requests } from '@rookery/harness';
import {
  Code,
  type FeedCursor,
  type FeedPosition,
  Op,
  type Reader,
  readFeedCursor,
  readStat,
  type Stat,
  writeFetchRequest,
} from '@rookery/protocol';

export type Cursor = FeedCursor;

export interface Change extends FeedPosition {
  readonly type: number;
  readonly path: string;
  readonly data: Buffer | null;
  readonly stat: Stat;
}

export interface Delivery {
  readonly feedId: number;
  readonly code: number;
  readonly changes: Change[];
  /** Undefined unless the code is Ok. */
  readonly reached: Cursor | undefined;
}

export const once = <T>(requestId: number, answeredThrough: number, inner: Request<T>): Request<T> =>
  requests.raw(
    Op.Once,
    (writer) => inner.write(writer.long(requestId).long(answeredThrough).int(inner.op)),
    (reader) => inner.read(reader),
  );

export const fetchChanges = (feedId: number, path: string, after: Cursor): Request<Cursor> =>
  requests.raw(Op.FetchChanges, (writer) => writeFetchRequest(writer, { feedId, path, after }), readFeedCursor);

export const deleteRecursive = (path: string): Request<{ deleted: number; done: boolean }> =>
  requests.raw(
    Op.DeleteRecursive,
    (writer) => writer.string(path),
    (reader) => ({ deleted: reader.int(), done: reader.bool() }),
  );

export function readDelivery(reader: Reader): Delivery {
  const feedId = reader.int();
  const code = reader.int();
  if (code !== Code.Ok) return { feedId, code, changes: [], reached: undefined };
  const changes = reader.vector(() => ({
    type: reader.int(),
    zxid: reader.long(),
    ordinal: reader.int(),
    path: reader.string(),
    data: reader.buffer(),
    stat: readStat(reader),
  }));
  return { feedId, code, changes, reached: readFeedCursor(reader) };
}
