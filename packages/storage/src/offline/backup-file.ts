import { randomInt, randomUUID } from 'node:crypto';
import { dirname } from 'node:path';
import { is, pack, unpack } from '@rookery/codec';
import type { Zxid } from '@rookery/protocol';
import { SnapshotLoader, type State } from '@rookery/state';
import { Damage, ioFailure, readFailure, StorageError } from '../errors.js';
import { exists, moveDurably, remove, TEMPORARY } from '../files.js';
import { SnapshotReader, SnapshotWriter } from '../snapshot-file.js';

// A backup is a snapshot file that claims zxid 0, and has this label before the state's chunks.
const MAGIC = 'rookery backup';
const BACKUP_FORMAT = 1;
const labelShape = is.tuple(is.oneOf(MAGIC), is.oneOf(BACKUP_FORMAT), is.natural, is.natural);

export interface Backup {
  readonly state: State;
  /** Milliseconds since 1970. */
  readonly takenAt: number;
}

export interface Chunk {
  readonly zxid: Zxid;
  readonly bytes: Buffer;
}

async function load(path: string): Promise<Backup> {
  const reader = await SnapshotReader.open(path, 0);
  try {
    const label = await reader.next();
    const [, , zxid, takenAt] = unpack(label === 'end' ? Buffer.alloc(0) : label, labelShape, 'its label');
    const loader = new SnapshotLoader(randomInt(2 ** 31));
    for (let chunk = await reader.next(); chunk !== 'end'; chunk = await reader.next()) loader.load(chunk);
    return { state: loader.finish(zxid), takenAt };
  } catch (error) {
    throw readFailure(path, error);
  } finally {
    await reader.close();
  }
}

/** Checks every checksum, and the digest of the state that the chunks make. Rejects with a `StorageError`. */
export function readBackup(path: string): Promise<Backup> {
  return load(path).catch((error: unknown) => {
    throw error instanceof Damage
      ? new StorageError('DAMAGED', path, `is not a sound backup (${error.problem})`)
      : error;
  });
}

async function refuseExisting(path: string): Promise<void> {
  if (await exists(path)) throw new StorageError('NOT_EMPTY', path, 'exists: choose another name');
}

/** The file gets its name only once it is durable and has been read back. Only its owner can read it. */
export async function writeBackup(path: string, chunks: AsyncIterable<Chunk> | Iterable<Chunk>): Promise<Backup> {
  const draft = `${path}.${randomUUID()}${TEMPORARY}`;
  const takenAt = Date.now();
  let writer: SnapshotWriter | undefined;
  try {
    await refuseExisting(path);
    writer = await SnapshotWriter.create(draft, 0);
    let isLabelled = false;
    for await (const { zxid, bytes } of chunks) {
      if (!isLabelled) await writer.append(pack([MAGIC, BACKUP_FORMAT, zxid, takenAt]));
      isLabelled = true;
      await writer.append(bytes);
    }
    await writer.finish();
    const backup = await readBackup(draft);
    await refuseExisting(path);
    await moveDurably(draft, path);
    return backup;
  } catch (error) {
    if (writer !== undefined) await writer.close().finally(() => remove(draft));
    throw ioFailure(dirname(path), error);
  }
}
