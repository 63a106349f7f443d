import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { MalformedError } from '@rookery/protocol';
import crc32c from 'crc-32/crc32c.js';
import { unlessMissing } from './files.js';

// LevelDB's table format: blocks, each followed by a type byte and a CRC, then a footer that points to two lists of them.
const FOOTER_BYTES = 48;
const MAGIC = Buffer.from('57fb808b247547db', 'hex');
const CRC_MASK = 0xa282ead8;

class Varints {
  readonly #bytes: Buffer;
  position = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  next(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.#bytes[this.position++] ?? 0;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }
}

/** Reads a block's offset and size from `handle`, and returns the block if it is whole. */
function checkedBlock(table: Buffer, name: string, handle: Varints): Buffer {
  const offset = handle.next();
  const end = offset + handle.next();
  if (end + 5 <= table.length) {
    const crc = crc32c.buf(table.subarray(offset, end + 1));
    if (table.readUInt32LE(end + 1) === (((crc >>> 15) | (crc << 17)) + CRC_MASK) >>> 0) {
      return table.subarray(offset, end);
    }
  }
  throw new MalformedError(`the block at byte ${offset} of ${name} fails its checksum`);
}

function checkTable(table: Buffer, name: string): void {
  const footer = new Varints(table.subarray(-FOOTER_BYTES));
  const filters = checkedBlock(table, name, footer);
  const index = checkedBlock(table, name, footer);
  for (const list of [filters, index]) {
    const restartCount = list.readUInt32LE(list.length - 4);
    const items = new Varints(list);
    while (items.position < list.length - 4 * (restartCount + 1)) {
      const [_sharedKeyBytes, keyBytes, _valueBytes] = [items.next(), items.next(), items.next()];
      items.position += keyBytes;
      checkedBlock(table, name, items);
    }
  }
}

/**
 * Verifies the checksums in a database's tables. `level` cannot make LevelDB do so, and LevelDB aborts the whole
 * process on some damaged blocks, which would recur at every start. Opening has removed the tables that a crash tore.
 * Only those in `found` are checked: one that opening has just made from the .log file has had no time to decay.
 */
export async function checkTables(folder: string, found: readonly string[]): Promise<void> {
  for (const name of found) {
    if (!name.endsWith('.ldb')) continue;
    const table = await unlessMissing(readFile(join(folder, name)));
    // One with no footer is still being written, or else LevelDB refuses it safely.
    if (table?.subarray(-MAGIC.length).equals(MAGIC)) checkTable(table, name);
  }
}
