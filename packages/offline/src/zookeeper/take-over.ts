import { hex } from '@rookery/protocol';
import { type Folders, isInterrupted, type Logger, seed, StorageError } from '@rookery/storage';
import { snapshotOf } from '../state-snapshot.js';
import { readImport } from './read-import.js';
import { findReceipt, receiptFor, refuseUnimported, writeReceipt, writtenSince } from './receipt.js';
import { hasFiles, type Places, survey, type Survey } from './survey.js';

export interface TakeOverOptions extends Places {
  readonly hasPeers: boolean;
  readonly logger: Logger;
  /** Called only before an import. Rejects if ZooKeeper may still be running. */
  readonly beforeImport?: () => Promise<void>;
}

async function importFiles(folders: Folders, found: Survey, options: TakeOverOptions): Promise<void> {
  const { logger } = options;
  await options.beforeImport?.();
  const receipt = await receiptFor(found);
  const imported = await readImport(found, options.hasPeers, logger);
  const { ballot, state, lastZxid, beyond } = imported;
  if (beyond !== undefined) {
    logger.warn(
      { path: beyond.path },
      "ZooKeeper's snapshot is ahead of its log, so this member takes the leader's data",
    );
  }
  const fields = { zxid: hex(lastZxid), nodes: state?.tree.nodeCount ?? 0, sessions: state?.sessions.size ?? 0 };
  logger.info(fields, 'writing the imported data');
  await seed(folders, 'importing', { ballot, snapshot: state && snapshotOf(state) }, async () => {
    const changed = await writtenSince(receipt, await survey(options));
    if (changed !== undefined) {
      throw new StorageError('IN_USE', changed, 'changed during the import: stop ZooKeeper, then start again');
    }
    await writeReceipt(options, receipt);
  });
  logger.info(fields, "imported ZooKeeper's data");
}

/** Runs at a start, on locked folders. It imports ZooKeeper's files the first time, and later checks that they have not grown. */
export async function takeOver(folders: Folders, options: TakeOverOptions): Promise<void> {
  const found = await survey(options);
  if (await isInterrupted(folders, 'importing')) {
    const nothing = { ballot: { epoch: 0, votedFor: null, dataStatus: 'new' }, snapshot: undefined } as const;
    return hasFiles(found) ? importFiles(folders, found, options) : seed(folders, 'importing', nothing);
  }
  const isNew = await folders.isNew();
  const receiptPath = await findReceipt(options);
  if (isNew && receiptPath === undefined && hasFiles(found)) return importFiles(folders, found, options);
  await refuseUnimported(options, found);
  if (!isNew || receiptPath === undefined) return;
  if (!options.hasPeers) {
    const problem =
      "shows that Rookery ran here, and its data is gone: restore a backup, or remove this file to start from ZooKeeper's last state";
    throw new StorageError('DAMAGED', receiptPath, problem);
  }
  await folders.setAside();
  options.logger.error(
    { path: receiptPath },
    "Rookery's data is gone and ZooKeeper's is stale; a leader must repair this member",
  );
}
