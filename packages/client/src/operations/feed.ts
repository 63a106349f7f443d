import {
  type FeedCursor,
  FROM_NOW,
  Op,
  readFeedCursor,
  writeCancelRequest,
  writeFetchRequest,
} from '@rookery/protocol';
import { nothing, type Operation } from './operation.js';

const NO_TICKET = Buffer.alloc(0);

/** `accepted` runs as the reply is read, so before any delivery that follows it. */
export const fetchChanges = (
  feedId: number,
  path: string,
  after: FeedCursor,
  accepted: (start: FeedCursor) => void,
): Operation<FeedCursor> => ({
  opcode: Op.FetchChanges,
  // If a fetch from now had to be sent again, "now" would move past the writes that were made after it.
  kind: after.zxid === FROM_NOW ? 'barrier' : 'read',
  // A fetch from a cursor gives the same changes whenever it is sent, so no write needs to wait for it.
  path: undefined,
  encode: (writer) =>
    writeFetchRequest(writer, { feedId, path, after: { ...after, ticket: after.ticket ?? NO_TICKET } }),
  decode: (reader) => {
    const start = readFeedCursor(reader);
    accepted(start);
    return start;
  },
});

export const cancelFetch = (feedId: number): Operation<void> => ({
  opcode: Op.CancelFetch,
  kind: 'read',
  path: undefined,
  encode: (writer) => writeCancelRequest(writer, feedId),
  decode: nothing,
});
