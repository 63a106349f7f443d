import { randomInt } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Ballot, Entry } from '@rookery/consensus';
import type { Zxid } from '@rookery/protocol';
import { applyEntry, Recovery } from '@rookery/replica';
import type { State } from '@rookery/state';
import {
  Damage,
  Folders,
  ioFailure,
  isInterrupted,
  listSnapshots,
  orDamage,
  READ_AHEAD_BYTES,
  readBallot,
  recover,
  type Segment,
  SnapshotReader,
  StorageError,
} from '@rookery/storage';
import { type Backup, type Chunk, writeBackup } from './backup-file.js';
import { snapshotOf } from './state-snapshot.js';
import type { Places } from './zookeeper/survey.js';

export type Finding =
  | ({ readonly kind: 'ballot' } & Ballot)
  | { readonly kind: 'snapshot'; readonly path: string; readonly zxid: Zxid; readonly bytes: number }
  | {
      readonly kind: 'segment';
      readonly path: string;
      readonly afterZxid: Zxid;
      readonly lastZxid: Zxid;
      readonly bytes: number;
    }
  | { readonly kind: 'entry'; readonly entry: Entry }
  /** What a start would apply. Entries after it are not known to be committed. */
  | { readonly kind: 'state'; readonly state: State }
  | { readonly kind: 'damage'; readonly path: string; readonly problem: string };

/** Keeps a server out meanwhile. Nothing in the folders is changed. */
async function lockStopped({ dataDir, dataLogDir }: Places): Promise<Folders> {
  const folders = new Folders(dataDir, dataLogDir);
  try {
    if (await folders.isNew()) throw new StorageError('NO_DATA', dataDir, "holds no data of Rookery's");
    // Locking makes the lock file if it is missing, and the member could not open another user's.
    const root = dirname(folders.state);
    if ((await stat(root)).uid !== process.getuid?.()) {
      throw new StorageError('IO_FAILED', root, 'belongs to another user: run this command as that user');
    }
    await folders.lock({ isReading: true });
    return folders;
  } catch (error) {
    await folders.unlock();
    throw ioFailure(dataDir, error);
  }
}

const recoverFrom = async (folders: Folders) =>
  recover(folders, await folders.readOwnMark(), () => new Recovery(randomInt(2 ** 31)));

async function checkSnapshot(path: string, zxid: Zxid): Promise<void> {
  const reader = await SnapshotReader.open(path, zxid);
  try {
    while ((await reader.next()) !== 'end');
  } finally {
    await reader.close();
  }
}

const damageFinding = ({ path, problem }: Damage): Finding => ({ kind: 'damage', path, problem });

async function* inspectSegment(segment: Segment): AsyncGenerator<Finding> {
  const { path, afterZxid, lastZxid, bytes } = segment;
  yield { kind: 'segment', path, afterZxid, lastZxid, bytes };
  const entries: Entry[] = [];
  const outcome = await orDamage(segment.scan(afterZxid, READ_AHEAD_BYTES, (entry) => entries.push(entry) > 0));
  for (const entry of entries) yield { kind: 'entry', entry };
  if (outcome instanceof Damage) yield damageFinding(outcome);
}

/** Reads and checks all that a stopped member holds, and goes on past damage where it can. */
export async function* inspectMember(places: Places): AsyncGenerator<Finding> {
  const folders = await lockStopped(places);
  try {
    const stored = await orDamage(readBallot(folders.ballot));
    yield stored instanceof Damage ? damageFinding(stored) : { kind: 'ballot', ...stored.ballot };
    for (const { path, zxid, bytes } of await listSnapshots(folders.state)) {
      const outcome = await orDamage(checkSnapshot(path, zxid));
      yield outcome instanceof Damage ? damageFinding(outcome) : { kind: 'snapshot', path, zxid, bytes };
    }
    const recovery = await orDamage(recoverFrom(folders));
    if (recovery instanceof Damage) return yield damageFinding(recovery);
    for (const segment of recovery.segments) yield* inspectSegment(segment);
    yield { kind: 'state', state: recovery.target.state };
  } catch (error) {
    throw ioFailure(places.dataDir, error);
  } finally {
    await folders.unlock();
  }
}

function* chunksOf(state: State): Generator<Chunk> {
  const { zxid, chunks } = snapshotOf(state);
  for (const bytes of chunks) yield { zxid, bytes };
}

/** The backup holds the whole log, since the member cannot know which of its last entries were acknowledged. */
export async function backUpMember(places: Places, path: string): Promise<Backup> {
  const folders = await lockStopped(places);
  try {
    if ((await isInterrupted(folders, 'importing')) || (await isInterrupted(folders, 'restoring'))) {
      throw new StorageError('NO_DATA', places.dataDir, 'holds an unfinished import or restore: use another member');
    }
    const { state, tail } = (await recoverFrom(folders)).target;
    for (const entry of tail) applyEntry(state, entry);
    if (state.appliedZxid === 0 || state.provisional?.isPartial) {
      throw new StorageError('NO_DATA', places.dataDir, 'holds no txns: use another member');
    }
    return await writeBackup(path, chunksOf(state));
  } catch (error) {
    throw ioFailure(places.dataDir, error);
  } finally {
    await folders.unlock();
  }
}
