import { createReadStream } from 'node:fs';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { MalformedError } from '@rookery/protocol';
import { codeOf, readFailure } from '@rookery/storage';
import snappy from 'snappyjs';
import { Input } from './input.js';

const WINDOW_BYTES = 2 ** 20;
/** snappy-java's own framing: this, two version numbers, then blocks that each follow their length. */
const SNAPPY_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const SNAPPY_HEADER_BYTES = 16;
const MAX_SNAPPY_BLOCK_BYTES = 2 ** 26;

function uncompress(block: Buffer | null): Buffer {
  try {
    return snappy.uncompress(block!, MAX_SNAPPY_BLOCK_BYTES);
  } catch (cause) {
    throw new MalformedError('a Snappy block is garbled', { cause });
  }
}

async function* unsnappy(file: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const input = new Input(file);
  try {
    if (!SNAPPY_MAGIC.equals(await input.peek(SNAPPY_MAGIC.length))) throw new MalformedError('it is not Snappy');
    await input.read((reader) => reader.skip(SNAPPY_HEADER_BYTES));
    while ((await input.peek(1)).length > 0) yield uncompress(await input.read((reader) => reader.buffer()));
  } finally {
    await input.close();
  }
}

function contentOf(path: string): AsyncIterable<Buffer> {
  const file = createReadStream(path, { highWaterMark: WINDOW_BYTES });
  // A failure of either stream reaches whoever reads the last.
  if (path.endsWith('.gz')) return pipeline(file, createGunzip({ chunkSize: WINDOW_BYTES }), () => {});
  return path.endsWith('.snappy') ? unsnappy(file) : file;
}

/** Reads one of ZooKeeper's files, compressed or not. Throws `Damage` if `read` finds it malformed. */
export async function readFileOf<T>(path: string, read: (input: Input) => Promise<T>): Promise<T> {
  const input = new Input(contentOf(path));
  try {
    return await read(input);
  } catch (error) {
    const isZlib = String(codeOf(error)).startsWith('Z_');
    throw readFailure(path, isZlib ? new MalformedError(`gzip: ${(error as Error).message}`) : error);
  } finally {
    await input.close();
  }
}

export const HEADER_BYTES = 16;

const signatureOf = (magic: 'ZKSN' | 'ZKLG'): string => `${magic}\0\0\0\x02`;

/** Whether these bytes are a header that was cut short. */
export const isStartOfHeader = (bytes: Buffer, magic: 'ZKLG'): boolean =>
  bytes.length < HEADER_BYTES && signatureOf(magic).startsWith(bytes.toString('latin1', 0, 8));

/** A magic word, a version and an unused id. */
export async function readHeader(input: Input, magic: 'ZKSN' | 'ZKLG'): Promise<void> {
  const header = await input.peek(HEADER_BYTES);
  if (header.toString('latin1', 0, 8) !== signatureOf(magic)) throw new MalformedError("it lacks ZooKeeper's header");
  await input.read((reader) => reader.skip(HEADER_BYTES));
}
