import { is } from '@rookery/codec';
import { packedShape } from '../batch/fields.js';

/** A snapshot is a Header, then the others in any order, then an End. The numbers are part of its format. */
export const Chunk = { Header: 0, Sessions: 1, Nodes: 2, End: 3, Provisional: 4, TicketKey: 5 } as const;
/** Stored in place of the close reason for a session that is not closing. */
export const NOT_CLOSING = -1;

export const chunkShape = is.either(
  // Every later version must keep this chunk first, and its version in this place.
  // ensemble version, zxid, ensemble id, membership
  is.tuple(is.oneOf(Chunk.Header), is.natural, is.natural, is.string, is.string),
  is.tuple(is.oneOf(Chunk.Sessions), packedShape),
  is.tuple(is.oneOf(Chunk.Nodes), packedShape),
  // last txn, whether it is partial
  is.tuple(is.oneOf(Chunk.Provisional), is.natural, is.boolean),
  is.tuple(is.oneOf(Chunk.TicketKey), is.buffer),
  // nodes, sessions, digest
  is.tuple(is.oneOf(Chunk.End), is.natural, is.natural, is.natural),
);
