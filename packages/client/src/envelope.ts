import { randomBytes } from 'node:crypto';

// HBase's envelope: a magic byte, the length of an id as an int, the id, then the data.
const MAGIC = 0xff;
const HEADER_BYTES = 5;
const SALT_BYTES = 8;

/** The id is the identifier and a random salt, so no two writes have the same bytes. */
export function appendMetaData(identifier: string, data: Uint8Array): Buffer {
  const id = Buffer.concat([Buffer.from(identifier), randomBytes(SALT_BYTES)]);
  const header = Buffer.alloc(HEADER_BYTES, MAGIC);
  header.writeInt32BE(id.length, 1);
  return Buffer.concat([header, id, data]);
}

/** The data inside HBase's envelope. Data that has no envelope is returned as it is. */
export function removeMetaData<T extends Buffer | null>(data: T): T | Buffer {
  if (data === null || data.length < HEADER_BYTES || data[0] !== MAGIC) return data;
  const start = HEADER_BYTES + data.readUInt32BE(1);
  return start <= data.length ? data.subarray(start) : data;
}
