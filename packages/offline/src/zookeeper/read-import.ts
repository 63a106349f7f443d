import { join } from 'node:path';
import type { Ballot } from '@rookery/consensus';
import { epochOf, hex, makeZxid, MAX_EPOCH } from '@rookery/protocol';
import { State } from '@rookery/state';
import { Damage, type Logger, orDamage, readFailure, StorageError } from '@rookery/storage';
import { convert } from './convert.js';
import { type History, readHistory } from './history.js';
import { readEpoch, type Survey } from './survey.js';

/** The start of an imported ensemble's id. Members of an ensemble that began empty or from a backup refuse such a peer. */
const ENSEMBLE_STEM = 'zookeeper-';

export interface Import extends Pick<History, 'snapshot' | 'txnCount' | 'lastZxid' | 'beyond'> {
  readonly currentEpoch: number;
  readonly ballot: Ballot;
  /** Undefined if the member never held a txn. It then cannot be told from one that lost them all, and has no vote. */
  readonly state: State | undefined;
}

function checkEpoch(epoch: number, path: string): number {
  if (epoch < MAX_EPOCH) return epoch;
  const problem = `has reached epoch ${epoch}, and Rookery's epochs end at ${MAX_EPOCH}: copy the nodes with a client instead`;
  throw new StorageError('ZOOKEEPER_DATA', path, problem);
}

function stateOf({ tree, snapshot, lastZxid, beyond }: History, hasPeers: boolean): State {
  if (beyond !== undefined && !hasPeers) {
    throw new Damage(beyond.path, `it reached ${hex(beyond.zxid)}, and the logs end at ${hex(lastZxid)}`);
  }
  try {
    const state = beyond === undefined ? convert(tree) : State.initial(0);
    state.startNewEnsemble(ENSEMBLE_STEM, { lastTxnZxid: beyond?.zxid ?? lastZxid, isPartial: beyond !== undefined });
    return state;
  } catch (error) {
    throw readFailure(snapshot.path, error);
  }
}

async function readChecked(found: Survey, hasPeers: boolean, logger: Logger): Promise<Import> {
  for (const { path, zxid } of [...found.snapshots, ...found.logs]) checkEpoch(epochOf(zxid), path);
  const epochIn = async (name: 'currentEpoch' | 'acceptedEpoch'): Promise<number> => {
    const epoch = await orDamage(readEpoch(found, name));
    if (!(epoch instanceof Damage)) return checkEpoch(epoch, join(found.folder, name));
    // The epochs rank a member among its peers. A standalone ZooKeeper never reads these files.
    if (hasPeers) throw epoch;
    return 0;
  };
  const [currentEpoch, acceptedEpoch] = [await epochIn('currentEpoch'), await epochIn('acceptedEpoch')];
  const history = await readHistory(found, logger);
  const { snapshot, txnCount, lastZxid, beyond } = history;
  const reachedZxid = beyond?.zxid ?? lastZxid;
  // A quorum accepted each epoch before any zxid of it was issued, so any quorum elects a leader of a later one.
  const epoch = Math.max(
    currentEpoch,
    acceptedEpoch,
    checkEpoch(epochOf(reachedZxid), (found.logs.at(-1) ?? snapshot).path),
  );
  const state = reachedZxid === 0 ? undefined : stateOf(history, hasPeers);
  // As in ZooKeeper, a member that has joined a later leader outranks one with more txns of an earlier one.
  state?.skipTo(Math.max(reachedZxid, makeZxid(currentEpoch, 0)));
  const ballot: Ballot = { epoch, votedFor: null, dataStatus: state === undefined ? 'new' : 'trusted' };
  return { snapshot, txnCount, lastZxid, beyond, currentEpoch, ballot, state };
}

/** Turns ZooKeeper's files into a member's starting point. It writes nothing, and rejects with a `StorageError`. */
export async function readImport(found: Survey, hasPeers: boolean, logger: Logger): Promise<Import> {
  try {
    return await readChecked(found, hasPeers, logger);
  } catch (error) {
    if (!(error instanceof Damage)) throw error;
    const advice = hasPeers
      ? "if a majority of members are sound, move this member's version-2 folders away, and it is filled from them"
      : 'put back a sound copy of it';
    throw new StorageError('DAMAGED', error.path, `cannot be imported (${error.problem}): ${advice}`);
  }
}
