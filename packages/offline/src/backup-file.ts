import { randomInt, randomUUID } from 'node:crypto';
import { dirname } from 'node:path';
import { FIRST_VERSION, is, pack, requireKnownVersion, SUPPORTED_VERSIONS, unpack } from '@rookery/codec';
import { MalformedError, NewerFormatError, type Zxid } from '@rookery/protocol';
import { SnapshotLoader, type State } from '@rookery/state';
import {
  Damage,
  exists,
  ioFailure,
  moveDurably,
  readFailure,
  remove,
  SnapshotReader,
  SnapshotWriter,
  StorageError,
  TEMPORARY,
} from '@rookery/storage';

// A backup is a snapshot file that claims zxid 0, and has this label before the state's chunks.
const MAGIC = 'rookery backup';
/** The magic, the state's ensemble version, its zxid and the time. Every later version must keep the first two. */
const labelShape = is.tuple(is.oneOf(MAGIC), is.natural, is.natural, is.natural);

export interface Backup {
  readonly state: State;
  /** Milliseconds since 1970. */
  readonly takenAt: number;
}

export interface Chunk {
  readonly zxid: Zxid;
  readonly bytes: Buffer;
}

function readLabel(bytes: Buffer): { zxid: Zxid; takenAt: number } {
  const label = unpack(bytes, is.anyList, 'its label');
  if (label[0] === MAGIC && is.natural(label[1]))
    requireKnownVersion(label[1], SUPPORTED_VERSIONS.newest, 'the backup');
  if (!labelShape(label) || label[1] < FIRST_VERSION) throw new MalformedError('its label has the wrong shape');
  return { zxid: label[2], takenAt: label[3] };
}

function labelFor({ zxid, bytes }: Chunk, takenAt: number): Buffer {
  const loader = new SnapshotLoader(0);
  loader.load(bytes);
  return pack([MAGIC, loader.version, zxid, takenAt]);
}

async function load(path: string): Promise<Backup> {
  const reader = await SnapshotReader.open(path, 0);
  try {
    const label = await reader.next();
    const { zxid, takenAt } = readLabel(label === 'end' ? Buffer.alloc(0) : label);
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
    for await (const chunk of chunks) {
      if (!isLabelled) await writer.append(labelFor(chunk, takenAt));
      isLabelled = true;
      await writer.append(chunk.bytes);
    }
    await writer.finish();
    const backup = await readBackup(draft);
    await refuseExisting(path);
    await moveDurably(draft, path);
    return backup;
  } catch (error) {
    if (writer !== undefined) await writer.close().finally(() => remove(draft));
    throw ioFailure(error instanceof NewerFormatError ? path : dirname(path), error);
  }
}
