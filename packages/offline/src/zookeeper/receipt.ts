import { basename, join, resolve } from 'node:path';
import { is, seal, type Shaped } from '@rookery/codec';
import { Damage, exists, orDamage, readSealed, replaceFile, StorageError } from '@rookery/storage';
import { endOfNewestLog, hasFiles, type Places, readEpoch, type Survey } from './survey.js';

const receiptShape = is.tuple(is.list(is.string), is.number, is.natural);

/** How far ZooKeeper's files had got: their names, the last zxid logged and the accepted epoch. Copying changes none. */
export type Receipt = Shaped<typeof receiptShape>;

/** Beside each version-2 folder, so that losing the `rookery` folders or one disk cannot cause a second import. */
const pathsOf = ({ dataDir, dataLogDir }: Places): string[] => [
  ...new Set([dataDir, dataLogDir].map((folder) => resolve(folder, 'version-2.imported'))),
];

export async function receiptFor(found: Survey): Promise<Receipt> {
  const names = [...found.snapshots, ...found.logs].map(({ path }) => basename(path));
  const epoch = await orDamage(readEpoch(found, 'acceptedEpoch'));
  return [names, await endOfNewestLog(found), epoch instanceof Damage ? 0 : epoch];
}

export async function writeReceipt(places: Places, receipt: Receipt): Promise<void> {
  for (const path of pathsOf(places)) await replaceFile(path, seal(receipt));
}

export async function findReceipt(places: Places): Promise<string | undefined> {
  for (const path of pathsOf(places)) if (await exists(path)) return path;
  return undefined;
}

/** The file that shows ZooKeeper to have run since the receipt, if any does. Deleting files is no such sign. */
export async function writtenSince([names, lastZxid, epoch]: Receipt, found: Survey): Promise<string | undefined> {
  const known = new Set(names);
  const added = [...found.logs, ...found.snapshots].find(({ path }) => !known.has(basename(path)));
  if (added !== undefined) return added.path;
  const [, nowZxid, nowEpoch] = await receiptFor(found);
  if (nowZxid > lastZxid) return found.logs.at(-1)!.path;
  return nowEpoch > epoch ? join(found.folder, 'acceptedEpoch') : undefined;
}

/** Rookery's own data must not hide writes that ZooKeeper has acknowledged. */
export async function refuseUnimported(places: Places, found: Survey): Promise<void> {
  if (!hasFiles(found)) return;
  const receiptPath = await findReceipt(places);
  const receipt = receiptPath === undefined ? undefined : await orDamage(readSealed(receiptPath, receiptShape));
  if (receipt instanceof Damage) {
    throw new StorageError(
      'DAMAGED',
      receipt.path,
      'is damaged: if ZooKeeper has not run since the import, move version-2 away',
    );
  }
  const path = await writtenSince(receipt ?? [[], 0, 0], found);
  if (path === undefined) return;
  const problem =
    `was written by ZooKeeper ${receipt ? 'after the import' : 'and never imported'}: to keep Rookery's data, move ` +
    "version-2 away; to import ZooKeeper's instead, remove the rookery folders and version-2.imported on every member";
  throw new StorageError('ZOOKEEPER_DATA', path, problem);
}
