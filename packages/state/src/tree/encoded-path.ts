import { type Bytes, Writer } from '@rookery/protocol';

/** A path as UTF-8 in a buffer that must not be kept. */
export interface EncodedPath {
  readonly bytes: Bytes;
  readonly at: number;
  readonly length: number;
}

const SLASH = 0x2f;
const LENGTH_BYTES = 4;
const scratch = new Writer();

/** Valid until the next call. */
export function encodePath(path: string): EncodedPath {
  scratch.clear();
  const { bytes, length } = scratch.string(path);
  return { bytes, at: LENGTH_BYTES, length: length - LENGTH_BYTES };
}

/** The root is its own parent. */
export function parentOfEncoded({ bytes, at, length }: EncodedPath): EncodedPath {
  let end = length;
  while (end > 1 && bytes.buffer[at + --end] !== SLASH);
  return { bytes, at, length: end };
}

export const decodePath = ({ bytes, at, length }: EncodedPath): string =>
  bytes.buffer.toString(undefined, at, at + length);

export function isSamePath({ bytes: { view }, at, length }: EncodedPath, other: EncodedPath): boolean {
  if (length !== other.length) return false;
  const otherView = other.bytes.view;
  let i = 0;
  while (i + 4 <= length && view.getInt32(at + i, true) === otherView.getInt32(other.at + i, true)) i += 4;
  while (i < length && view.getUint8(at + i) === otherView.getUint8(other.at + i)) i++;
  return i === length;
}
