import { type Bytes, MalformedError, type Reader, STAT_BYTES } from '@rookery/protocol';
import { Field } from './rows.js';

/**
 * A node's data and Stat, laid out as the body of a getData reply. The log, snapshots and the change feed all carry
 * this one form, so each of them is a copy. It points into a buffer that must not be kept.
 */
export interface Image {
  readonly bytes: Bytes;
  readonly at: number;
  /** -1 for null data. */
  readonly dataLength: number;
  readonly statAt: number;
}

export function readImage(reader: Reader): Image {
  const { at, bytes } = reader;
  const dataLength = reader.length();
  reader.skip(Math.max(dataLength, 0));
  const statAt = reader.skip(STAT_BYTES);
  if (dataLength >= 0 && bytes.view.getInt32(statAt + Field.DataLength) !== dataLength) {
    throw new MalformedError("a node's Stat disagrees with its data");
  }
  return { bytes, at, dataLength, statAt };
}

export const imageBytes = (image: Image): number => image.statAt + STAT_BYTES - image.at;
