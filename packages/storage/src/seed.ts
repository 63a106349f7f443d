import { dirname, join } from 'node:path';
import type { Ballot } from '@rookery/consensus';
import type { Zxid } from '@rookery/protocol';
import { writeBallot } from './ballot-file.js';
import { exists, remove, replaceFile, syncFolder } from './files.js';
import type { Folders } from './folders.js';
import { Segment } from './segment.js';
import { SnapshotWriter } from './snapshot-file.js';
import { snapshotPath } from './snapshot-folder.js';

/** While a file of this name exists, the store is half made and has never been used. */
export type Seeding = 'importing' | 'restoring';

/** The snapshot that a new store starts from. */
export interface SeedSnapshot {
  readonly zxid: Zxid;
  /** Its ensemble version. */
  readonly version: number;
  readonly chunks: Iterable<Buffer>;
}

const notePath = (folders: Folders, seeding: Seeding): string => join(dirname(folders.state), seeding);

export const isInterrupted = (folders: Folders, seeding: Seeding): Promise<boolean> =>
  exists(notePath(folders, seeding));

async function install(folders: Folders, { zxid, version, chunks }: SeedSnapshot): Promise<void> {
  const generation = 1;
  await folders.format.raiseTo(version);
  const writer = await SnapshotWriter.create(snapshotPath(folders.state, generation, zxid), zxid);
  const segment = new Segment(folders.log, 1);
  try {
    for (const chunk of chunks) await writer.append(chunk);
    await writer.finish();
    await segment.create();
    await segment.start({ generation, segments: [[segment.sequence, zxid]] }, []);
  } finally {
    await writer.close();
    await segment.close();
  }
}

/**
 * Makes a store that starts from `snapshot`, or empty, in locked folders that are new or were left by an interrupted seeding.
 * It counts as made only once `confirm` has resolved.
 */
export async function seed(
  folders: Folders,
  seeding: Seeding,
  { ballot, snapshot }: { readonly ballot: Ballot; readonly snapshot: SeedSnapshot | undefined },
  confirm?: () => Promise<void>,
): Promise<void> {
  const note = notePath(folders, seeding);
  await replaceFile(note, Buffer.alloc(0));
  await remove(notePath(folders, seeding === 'importing' ? 'restoring' : 'importing'));
  await folders.erase();
  const { storeId } = await folders.prepare();
  if (snapshot !== undefined) await install(folders, snapshot);
  await writeBallot(folders.ballot, { storeId, ballot });
  await confirm?.();
  await remove(note);
  await syncFolder(dirname(note));
}
