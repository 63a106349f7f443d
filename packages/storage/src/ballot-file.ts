import { is, seal } from '@rookery/codec';
import type { Ballot } from '@rookery/consensus';
import { readSealed, replaceFile } from './files.js';

export interface StoredBallot {
  /** Drawn when a store is made, and also kept in the mark, so that a dataDir is used only with its own log. */
  readonly storeId: string;
  readonly ballot: Ballot;
}

const record = is.tuple(
  is.string,
  is.natural,
  is.either(is.natural, is.oneOf(null)),
  is.oneOf('new', 'repairing', 'trusted'),
);

export async function readBallot(path: string): Promise<StoredBallot> {
  const [storeId, epoch, votedFor, dataStatus] = await readSealed(path, record);
  return { storeId, ballot: { epoch, votedFor, dataStatus } };
}

export function writeBallot(path: string, { storeId, ballot }: StoredBallot): Promise<void> {
  return replaceFile(path, seal([storeId, ballot.epoch, ballot.votedFor, ballot.dataStatus]));
}
