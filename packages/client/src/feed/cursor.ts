import type { FeedCursor } from '@rookery/protocol';
import { invalidArgument } from '../errors.js';

/**
 * A place in the ensemble's history, with proof of where its feed began, as text that can be stored. It means the same
 * on every member.
 */
export type Cursor = string;

/** The text that follows the position in a cursor. All the changes of a delivery share it. */
export const ticketSuffix = (ticket: Buffer | undefined): string =>
  ticket?.length ? `.${ticket.toString('base64url')}` : '';

export const formatCursor = ({ zxid, ordinal, ticket }: FeedCursor): Cursor =>
  `${zxid}-${ordinal}${ticketSuffix(ticket)}`;

export function parseCursor(cursor: Cursor): FeedCursor {
  const match = /^(\d+)-(\d+)(?:\.([\w-]+))?$/.exec(String(cursor).trim());
  const [zxid, ordinal] = [Number(match?.[1]), Number(match?.[2])];
  if (!Number.isSafeInteger(zxid) || !(ordinal < 2 ** 31)) throw invalidArgument(`"${String(cursor)}" is not a cursor`);
  return { zxid, ordinal, ticket: Buffer.from(match?.[3] ?? '', 'base64url') };
}
