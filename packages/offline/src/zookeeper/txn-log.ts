import { MalformedError, Reader, type Zxid } from '@rookery/protocol';
import { adler32, type Input } from './input.js';
import { HEADER_BYTES, isStartOfHeader, readFileOf, readHeader } from './streams.js';

export interface Txn {
  readonly sessionId: bigint;
  readonly zxid: Zxid;
  readonly time: number;
  readonly type: number;
  /** Its fields, and since 3.6 a digest of the tree. */
  readonly body: Reader;
}

// A record is an Adler-32 (8 bytes), a length (4), the txn and this byte. Zeros fill the rest of the file.
const END_MARK = 0x42;
const PREFIX_BYTES = 12;
const ZEROS = Buffer.alloc(2 ** 16);

function isZeros(bytes: Buffer): boolean {
  for (let at = 0; at < bytes.length; at += ZEROS.length) {
    const part = bytes.subarray(at, at + ZEROS.length);
    if (!part.equals(ZEROS.subarray(0, part.length))) return false;
  }
  return true;
}

/** Throws only if it needs more bytes. Where no sound record starts, it reads nothing. */
function readRecord(reader: Reader): Buffer | undefined {
  const { at } = reader;
  const checksum = reader.long();
  const length = reader.int();
  const txn = length > 0 ? reader.bytes.buffer.subarray(reader.skip(length + 1), reader.at - 1) : undefined;
  if (txn !== undefined && reader.bytes.buffer[reader.at - 1] === END_MARK && adler32(txn) === checksum) return txn;
  reader.at = at;
  return undefined;
}

/** Whether some start of `bytes` is a whole txn with this checksum, in which case only its length is wrong. */
function holdsWholeTxn(bytes: Buffer, checksum: number): boolean {
  let sum = 1;
  for (let from = 0, to = bytes.indexOf(END_MARK); to >= 0; from = to, to = bytes.indexOf(END_MARK, to + 1)) {
    sum = adler32(bytes.subarray(from, to), sum);
    if (sum === checksum) return true;
  }
  return false;
}

/** After the last sound record there may be the start of one that was never finished, and so never acknowledged. */
async function readTail(input: Input): Promise<{ isTorn: boolean }> {
  const damage = new MalformedError(`the record at byte ${input.position} fails its checksum`);
  const prefix = Buffer.concat([await input.peek(PREFIX_BYTES)], PREFIX_BYTES);
  const length = prefix.readInt32BE(8);
  if (length < 0 || prefix.readUInt32BE(0) !== 0) throw damage;
  const record = await input.peek(PREFIX_BYTES + length);
  if (holdsWholeTxn(record.subarray(PREFIX_BYTES), prefix.readUInt32BE(4))) throw damage;
  let skipped = 0;
  for await (const bytes of input.rest()) {
    if (!isZeros(bytes.subarray(Math.max(0, record.length - skipped)))) throw damage;
    skipped += bytes.length;
  }
  return { isTorn: !isZeros(prefix) };
}

/** Passes on each txn of one log file. Throws `Damage` if it is damaged, or if `visit` throws `MalformedError`. */
export function readLog(path: string, visit: (txn: Txn) => void): Promise<{ isTorn: boolean }> {
  return readFileOf(path, async (input) => {
    // ZooKeeper can be stopped between making a file and writing to it.
    const header = await input.peek(HEADER_BYTES);
    if (isZeros(header)) return readTail(input);
    if (isStartOfHeader(header, 'ZKLG')) return { isTorn: true };
    await readHeader(input, 'ZKLG');
    let isReading = true;
    const take = (bytes: Buffer | undefined): boolean => {
      if (bytes === undefined) return false;
      isReading = false;
      const body = Reader.of(bytes);
      const sessionId = body.bigLong();
      body.int();
      visit({ sessionId, zxid: body.long(), time: body.long(), type: body.int(), body });
      return (isReading = true);
    };
    await input.each(readRecord, take).catch((error: unknown) => {
      // The file ends inside a record, or just after one.
      if (!(error instanceof MalformedError && isReading)) throw error;
    });
    return readTail(input);
  });
}
