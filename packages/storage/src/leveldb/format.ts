import { counterOf, epochOf, makeZxid, MalformedError, type Zxid } from '@rookery/protocol';
import { crc32c } from '@node-rs/crc32';

/** One key of a segment, with its value. */
export interface StoredRecord {
  readonly zxid: Zxid;
  readonly value: Buffer;
  /** Set on the first record of each write that is read from a .log file. */
  readonly startsBatch?: boolean;
}

/** A file of a LevelDB whose keys were written once each, in ascending order. Reading it changes nothing. */
export interface RecordFile {
  /**
   * Yields runs of records in order, from `fromZxid` or earlier. What fails its checksum is left out, so the caller
   * must notice gaps. A read that fails throws.
   */
  read(fromZxid: Zxid, readAheadBytes: number): AsyncGenerator<StoredRecord[]>;
}

export const KEY_BYTES = 8;
const CRC_MASK = 0xa282ead8;

export function keyOf(zxid: Zxid): Buffer {
  const key = Buffer.allocUnsafe(KEY_BYTES);
  key.writeUInt32BE(epochOf(zxid), 0);
  key.writeUInt32BE(counterOf(zxid), 4);
  return key;
}

export function zxidOf(key: Buffer): Zxid {
  if (key.length !== KEY_BYTES) throw new MalformedError('a key is not a zxid');
  return makeZxid(key.readUInt32BE(0), key.readUInt32BE(4));
}

/** LevelDB stores a CRC-32C rotated and offset. */
export function checksumOf(bytes: Buffer): number {
  const crc = crc32c(bytes);
  return (((crc >>> 15) | (crc << 17)) + CRC_MASK) >>> 0;
}

export function varintOf(value: number): number[] {
  return value < 128 ? [value] : [(value & 127) | 128, ...varintOf(value >>> 7)];
}

export class Cursor {
  readonly #bytes: Buffer;
  position: number;

  constructor(bytes: Buffer, position = 0) {
    this.#bytes = bytes;
    this.position = position;
  }

  varint(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.#bytes[this.position++] ?? 0;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  take(length: number): Buffer {
    return this.#bytes.subarray(this.position, (this.position += length));
  }
}
