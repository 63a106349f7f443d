// Rookery's extensions as requests for a bare connection. The layouts are those of `protocol` and of the client.
import { deleteSubtree } from '@rookery/client/internal';
import { type Request, requests } from '@rookery/harness';
import { type FeedCursor, Op, readFeedCursor, writeFetchRequest, writeOnceHeader } from '@rookery/protocol';

export const once = <T>(requestId: number, answeredThrough: number, inner: Request<T>): Request<T> =>
  requests.raw(
    Op.Once,
    (writer) => inner.write(writeOnceHeader(writer, { requestId, answeredThrough, opcode: inner.op })),
    (reader) => inner.read(reader),
  );

export const fetchChanges = (feedId: number, path: string, after: FeedCursor): Request<FeedCursor> =>
  requests.raw(Op.FetchChanges, (writer) => writeFetchRequest(writer, { feedId, path, after }), readFeedCursor);

export function deleteRecursive(path: string): Request<{ deleted: number; done: boolean }> {
  const operation = deleteSubtree(path);
  return requests.raw(
    operation.opcode,
    (writer) => operation.encode(writer),
    (reader) => operation.decode(reader),
  );
}
