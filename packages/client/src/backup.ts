import { BackupStatus, Op, type Zxid } from '@rookery/protocol';
import { hasCode, invalidArgument, RookeryError } from './errors.js';
import type { Operation } from './operations/operation.js';
import { sync } from './operations/reads.js';
import type { Link } from './session/link.js';
import { sleep } from './session/node-host.js';

/** The first chunk waits for a whole snapshot to be written, and each later one only for a read. */
const FIRST_POLL_MS = 50;
const POLL_MS = 1;

export interface BackupChunk {
  readonly zxid: Zxid;
  readonly bytes: Buffer;
}

const chunkAt = (index: number): Operation<BackupChunk & { status: number }> => ({
  opcode: Op.Backup,
  kind: 'read',
  path: undefined,
  encode: (writer) => writer.int(index),
  decode: (reader) => ({ status: reader.int(), zxid: reader.long(), bytes: Buffer.from(reader.buffer() ?? []) }),
});

function explain(error: unknown): never {
  if (hasCode(error, 'NO_AUTH')) throw new RookeryError('NO_AUTH', 'a backup needs the super user');
  if (!hasCode(error, 'BAD_ARGUMENTS')) throw error;
  throw new RookeryError('CONNECTION_LOSS', 'the connection was lost during the backup');
}

export async function* backupChunks(link: Link, signal?: AbortSignal): AsyncGenerator<BackupChunk> {
  if (link.extensions.length === 0) throw invalidArgument('only Rookery serves backups');
  await link.submit(sync('/'), signal);
  for (let index = 0; ;) {
    const { status, zxid, bytes } = await link.submit(chunkAt(index), signal).catch(explain);
    if (status === BackupStatus.End) return;
    if (status === BackupStatus.NotYet) {
      await sleep(index === 0 ? FIRST_POLL_MS : POLL_MS);
    } else {
      index++;
      yield { zxid, bytes };
    }
  }
}
