import { crc32 } from '@node-rs/crc32';
import { MalformedError, type Writer } from '@rookery/protocol';
import { Packr } from 'msgpackr';
import type { Shape } from './shapes.js';

// Plain MessagePack only: every stored or sent value is a positional array.
const packr = new Packr({ useRecords: false, structuredClone: false });
const CRC_BYTES = 4;

/** msgpackr's buffer is replaced once a value has grown it past this. */
const MAX_KEPT_BYTES = 16 << 20;

/** Every value is packed at the start of one buffer: fresh ones would cost more in collections than a copy does. */
function packScratch(value: unknown): Buffer {
  packr.position = 0;
  const packed = packr.pack(value);
  if (packed.buffer.byteLength > MAX_KEPT_BYTES) packr.useBuffer(Buffer.allocUnsafeSlow(1 << 16));
  return packed;
}

export const pack = (value: unknown): Buffer => Buffer.from(packScratch(value));

/** Appends what `pack` would return. */
export const packInto = (out: Writer, value: unknown): Writer => out.raw(packScratch(value));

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

/** Packs `value` behind the CRC-32 of its bytes. */
export function seal(value: unknown): Buffer {
  const packed = packScratch(value);
  const sealed = Buffer.allocUnsafe(CRC_BYTES + packed.length);
  sealed.writeUInt32BE(crc32(packed));
  sealed.set(packed, CRC_BYTES);
  return sealed;
}

/** Appends what `seal` would return. */
export function sealInto(out: Writer, value: unknown): Writer {
  const packed = packScratch(value);
  return out.int(crc32(packed)).raw(packed);
}

export function unseal<T>(sealed: Buffer, shape: Shape<T>, what: string): T {
  const packed = sealed.subarray(CRC_BYTES);
  if (packed.length === 0 || sealed.readUInt32BE(0) !== crc32(packed)) {
    throw new MalformedError(`${what} fails its checksum`);
  }
  return unpack(packed, shape, what);
}
