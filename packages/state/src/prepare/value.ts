import { type Bytes, bytesOf, type Reader, type Writer } from '@rookery/protocol';

/** A node's data, left where it lies in the request. */
export interface Value {
  readonly bytes: Bytes;
  readonly at: number;
  /** -1 for null. */
  readonly length: number;
}

export const valueOf = (data: Buffer): Value => ({ bytes: bytesOf(data), at: 0, length: data.length });

export function readValue(reader: Reader): Value {
  const length = reader.length();
  return { bytes: reader.bytes, at: reader.skip(Math.max(length, 0)), length };
}

export function writeValue(out: Writer, { bytes, at, length }: Value): Writer {
  return out.int(length).range(bytes, at, Math.max(length, 0));
}
