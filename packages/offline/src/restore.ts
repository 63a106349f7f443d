import { epochOf, makeZxid, MAX_EPOCH } from '@rookery/protocol';
import { CloseReason, type State } from '@rookery/state';
import { Folders, ioFailure, isInterrupted, seed, StorageError } from '@rookery/storage';
import type { Backup } from './backup-file.js';
import { snapshotOf } from './state-snapshot.js';
import { refuseUnimported } from './zookeeper/receipt.js';
import { type Places, survey } from './zookeeper/survey.js';

/** Each election takes one epoch, and only a member that can reach a quorum starts one. */
const EPOCH_MARGIN = 10_000;
const MS_PER_MINUTE = 60_000;

/**
 * Above any epoch that clients can have seen since the backup. It grows with the backup's age, so that it also passes
 * an ensemble that was restored from the same file before.
 */
export function safeEpoch({ state, takenAt }: Backup, now: number): number {
  const epoch = epochOf(state.appliedZxid);
  const minutes = Math.max(0, Math.floor((now - takenAt) / MS_PER_MINUTE));
  return epoch + EPOCH_MARGIN + Math.min(minutes, Math.floor((MAX_EPOCH - epoch) / 4));
}

/** The same backup makes the same state on every member, whatever epoch each is given. */
function startAfresh(state: State): void {
  const ensembleStem = `restored-${state.appliedZxid.toString(16)}.${state.digest.toString(16)}-`;
  // A feed's cursor from the lost history must lie before the new log, so that it is refused.
  state.skipTo(makeZxid(epochOf(state.appliedZxid) + EPOCH_MARGIN, 0));
  state.startNewEnsemble(ensembleStem, { lastTxnZxid: state.appliedZxid, isPartial: false });
  // A client that kept its session would believe in locks that it took after the backup.
  for (const session of Array.from(state.sessions.all()))
    state.sessions.put({ ...session, closing: CloseReason.Expired });
}

/** Fills one member's empty folders. The first leader's epoch is above `epoch`, which is at least `safeEpoch`. */
export async function restore(places: Places, { state }: Backup, epoch: number): Promise<void> {
  const folders = new Folders(places.dataDir, places.dataLogDir);
  try {
    await folders.lock();
    if (!(await folders.isNew()) && !(await isInterrupted(folders, 'restoring'))) {
      const problem =
        "holds a member's data, which a restore never overwrites: move the rookery folders of dataDir and dataLogDir away";
      throw new StorageError('NOT_EMPTY', places.dataDir, problem);
    }
    await refuseUnimported(places, await survey(places));
    startAfresh(state);
    await seed(folders, 'restoring', {
      snapshot: snapshotOf(state),
      ballot: { epoch, votedFor: null, dataStatus: 'trusted' },
    });
  } catch (error) {
    throw ioFailure(places.dataDir, error);
  } finally {
    await folders.unlock();
  }
}
