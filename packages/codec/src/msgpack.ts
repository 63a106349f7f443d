import { crc32 } from 'node:zlib';
import { MalformedError } from '@rookery/protocol';
import { Packr } from 'msgpackr';
import type { Shape } from './shapes.js';

// Plain MessagePack only: every stored or sent value is a positional array.
const packr = new Packr({ useRecords: false, structuredClone: false });
const CRC_BYTES = 4;

/** The result is a view of an arena that is never overwritten: copy it if it is kept for long. */
export const pack = (value: unknown): Buffer => packr.pack(value);

/** Buffers in the result are views of `bytes`. Throws `MalformedError` unless the value has the shape. */
export function unpack<T>(bytes: Buffer, shape: Shape<T>, what: string): T {
  let value: unknown;
  try {
    value = packr.unpack(bytes);
  } catch (cause) {
    throw new MalformedError(`${what} is not MessagePack`, { cause });
  }
  if (!shape(value)) throw new MalformedError(`${what} has the wrong shape`);
  return value;
}

/** Packs `value` behind the CRC-32 of its bytes, in a buffer of its own that starts with `headroom` spare bytes. */
export function seal(value: unknown, headroom = 0): Buffer {
  const packed = pack(value);
  const sealed = Buffer.allocUnsafe(headroom + CRC_BYTES + packed.length);
  sealed.writeUInt32BE(crc32(packed), headroom);
  sealed.set(packed, headroom + CRC_BYTES);
  return sealed;
}

export function unseal<T>(sealed: Buffer, shape: Shape<T>, what: string): T {
  const packed = sealed.subarray(CRC_BYTES);
  if (packed.length === 0 || sealed.readUInt32BE(0) !== crc32(packed)) {
    throw new MalformedError(`${what} fails its checksum`);
  }
  return unpack(packed, shape, what);
}
