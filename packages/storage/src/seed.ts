import { dirname, join } from 'node:path';
import type { Ballot } from '@rookery/consensus';
import { SnapshotCapture, type State } from '@rookery/state';
import { writeBallot } from './ballot-file.js';
import { exists, remove, replaceFile, syncFolder } from './files.js';
import type { Folders } from './folders.js';
import { Segment } from './segment.js';
import { SnapshotWriter } from './snapshot-file.js';
import { snapshotPath } from './snapshot-folder.js';

/** While a file of this name exists, the store is half made and has never been used. */
export type Seeding = 'importing' | 'restoring';

const notePath = (folders: Folders, seeding: Seeding): string => join(dirname(folders.state), seeding);

export const isInterrupted = (folders: Folders, seeding: Seeding): Promise<boolean> =>
  exists(notePath(folders, seeding));

async function writeState(writer: SnapshotWriter, state: State): Promise<void> {
  const capture = new SnapshotCapture(state);
  for (let chunk = capture.next(); chunk !== undefined; chunk = capture.next()) await writer.append(chunk);
}

async function install(folders: Folders, state: State): Promise<void> {
  const zxid = state.appliedZxid;
  const generation = 1;
  await folders.format.raiseTo(state.version);
  const writer = await SnapshotWriter.create(snapshotPath(folders.state, generation, zxid), zxid);
  const segment = new Segment(folders.log, 1);
  try {
    await writeState(writer, state);
    await writer.finish();
    await segment.create();
    await segment.write([], { generation, segments: [[segment.sequence, zxid]] });
  } finally {
    await writer.close();
    await segment.close();
  }
}

/**
 * Makes a store that starts from `state`, in locked folders that are new or were left by an interrupted seeding.
 * It counts as made only once `confirm` has resolved.
 */
export async function seed(
  folders: Folders,
  seeding: Seeding,
  { ballot, state }: { readonly ballot: Ballot; readonly state: State | undefined },
  confirm?: () => Promise<void>,
): Promise<void> {
  const note = notePath(folders, seeding);
  await replaceFile(note, Buffer.alloc(0));
  await remove(notePath(folders, seeding === 'importing' ? 'restoring' : 'importing'));
  await folders.erase();
  const { storeId } = await folders.prepare();
  if (state !== undefined) await install(folders, state);
  await writeBallot(folders.ballot, { storeId, ballot });
  await confirm?.();
  await remove(note);
  await syncFolder(dirname(note));
}
