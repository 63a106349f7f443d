import { type FileHandle, open } from 'node:fs/promises';
import type { Zxid } from '@rookery/protocol';
import { readAt } from '../files.js';
import { checksumOf, Cursor, keyOf, type RecordFile, type StoredRecord, zxidOf } from './format.js';

// A table is blocks, each followed by a compression type (1 byte) and a checksum (4), then a footer that points to the
// index block. Keys end with a sequence number and a tag. Rookery never turned compression on.
const FOOTER_BYTES = 48;
const TRAILER_BYTES = 5;
const KEY_SUFFIX_BYTES = 8;
const MAGIC = Buffer.from('57fb808b247547db', 'hex');

/** Where a block lies, with its trailer. */
interface Extent {
  readonly start: number;
  readonly end: number;
}

function readExtent(cursor: Cursor): Extent {
  const start = cursor.varint();
  return { start, end: start + cursor.varint() + TRAILER_BYTES };
}

/** A damaged block has none. */
function itemsOf(block: Buffer): { key: Buffer; value: Buffer }[] {
  const end = block.length - TRAILER_BYTES;
  if (end < 4 || block.readUInt32LE(end + 1) !== checksumOf(block.subarray(0, end + 1))) return [];
  const restartCount = block.readUInt32LE(end - 4);
  const cursor = new Cursor(block);
  const items = [];
  for (let key = Buffer.alloc(0); cursor.position < end - 4 * (restartCount + 1);) {
    const [sharedKeyBytes, ownKeyBytes, valueBytes] = [cursor.varint(), cursor.varint(), cursor.varint()];
    key = Buffer.concat([key.subarray(0, sharedKeyBytes), cursor.take(ownKeyBytes)]);
    items.push({ key: key.subarray(0, -KEY_SUFFIX_BYTES), value: cursor.take(valueBytes) });
  }
  return items;
}

const fetch = (file: FileHandle, { start, end }: Extent): Promise<Buffer> =>
  readAt(file, Buffer.allocUnsafeSlow(end - start), start);

/** The blocks that may hold `fromZxid` or later keys. A table that a crash cut short has none. */
async function findBlocks(file: FileHandle, fromZxid: Zxid): Promise<Extent[]> {
  const { size } = await file.stat();
  const footer = await fetch(file, { start: Math.max(0, size - FOOTER_BYTES), end: size });
  if (!footer.subarray(-MAGIC.length).equals(MAGIC)) return [];
  const cursor = new Cursor(footer);
  const [_filters, index] = [readExtent(cursor), readExtent(cursor)];
  if (!(index.end <= size)) return [];
  const fromKey = keyOf(fromZxid);
  // A block's key in the index is at least the last key in the block.
  return itemsOf(await fetch(file, index))
    .filter(({ key }) => key.compare(fromKey) >= 0)
    .map(({ value }) => readExtent(new Cursor(value)));
}

/** Reads a LevelDB's .ldb file. Only release 0.1.0 made these, when it reopened a segment. */
export class TableFile implements RecordFile {
  readonly #path: string;

  constructor(path: string) {
    this.#path = path;
  }

  async *read(fromZxid: Zxid, readAheadBytes: number): AsyncGenerator<StoredRecord[]> {
    const file = await open(this.#path, 'r');
    try {
      const blocks = await findBlocks(file, fromZxid);
      while (blocks.length > 0) {
        const { start } = blocks[0]!;
        const run = blocks.splice(0, blocks.findLastIndex((block) => block.start <= start + readAheadBytes) + 1);
        const bytes = await fetch(file, { start, end: run.at(-1)!.end });
        yield run
          .flatMap((block) => itemsOf(bytes.subarray(block.start - start, block.end - start)))
          .map(({ key, value }) => ({ zxid: zxidOf(key), value }));
      }
    } finally {
      await file.close();
    }
  }
}
