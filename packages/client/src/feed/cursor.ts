import type { Reader, Zxid } from '@rookery/protocol';
import { invalidArgument } from '../errors.js';

/** A place in the ensemble's history, as text that can be stored. It means the same on every member. */
export type Cursor = string;

export interface Position {
  readonly zxid: Zxid;
  readonly ordinal: number;
}

export const readPosition = (reader: Reader): Position => ({ zxid: reader.long(), ordinal: reader.int() });

export const cursorOf = ({ zxid, ordinal }: Position): Cursor => `${zxid}-${ordinal}`;

export function positionOf(cursor: Cursor): Position {
  const match = /^(\d+)-(\d+)$/.exec(String(cursor).trim());
  const position = { zxid: Number(match?.[1]), ordinal: Number(match?.[2]) };
  if (Number.isSafeInteger(position.zxid) && position.ordinal < 2 ** 31) return position;
  throw invalidArgument(`"${String(cursor)}" is not a cursor`);
}
