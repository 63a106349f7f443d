import { readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { Zxid } from '@rookery/protocol';
import { Damage, namesIn, orDamage, StorageError, unlessMissing } from '@rookery/storage';
import { readLog } from './txn-log.js';

export interface Places {
  readonly dataDir: string;
  readonly dataLogDir: string;
  /** ZooKeeper's `snapshot.trust.empty`: logs with no snapshot hold the whole history. */
  readonly trustsEmptySnapshot?: boolean;
}

export interface ZooKeeperFile {
  readonly path: string;
  /** From its name. */
  readonly zxid: Zxid;
}

/** What is in the version-2 folders. Files are oldest first. */
export interface Survey {
  readonly folder: string;
  readonly snapshots: readonly ZooKeeperFile[];
  readonly logs: readonly ZooKeeperFile[];
  readonly trustsEmptySnapshot: boolean;
}

const SNAPSHOT_NAME = /^snapshot\.([0-9a-f]{1,16})(\.gz|\.snappy)?$/;
const LOG_NAME = /^log\.([0-9a-f]{1,16})$/;

async function list(folder: string, pattern: RegExp): Promise<ZooKeeperFile[]> {
  const files = (await namesIn(folder)).flatMap((name) => {
    const digits = pattern.exec(name)?.[1];
    return digits === undefined ? [] : { path: join(folder, name), zxid: parseInt(digits, 16) };
  });
  return files.sort((one, other) => one.zxid - other.zxid);
}

export async function survey({ dataDir, dataLogDir, trustsEmptySnapshot = false }: Places): Promise<Survey> {
  const [folder, logFolder] = [resolve(dataDir, 'version-2'), resolve(dataLogDir, 'version-2')];
  const found = {
    folder,
    snapshots: await list(folder, SNAPSHOT_NAME),
    logs: await list(logFolder, LOG_NAME),
    trustsEmptySnapshot,
  };
  const [misplaced] = [
    ...(found.logs.length === 0 ? await list(folder, LOG_NAME) : []),
    ...(found.snapshots.length === 0 ? await list(logFolder, SNAPSHOT_NAME) : []),
  ];
  if (misplaced === undefined) return found;
  const problem = 'is in the wrong folder: give dataDir and dataLogDir the values that ZooKeeper had';
  throw new StorageError('MISMATCHED_FOLDERS', misplaced.path, problem);
}

export const hasFiles = ({ snapshots, logs }: Survey): boolean => snapshots.length + logs.length > 0;

/** 0 if there is no such file, as on a standalone server. */
export async function readEpoch({ folder }: Survey, name: 'currentEpoch' | 'acceptedEpoch'): Promise<number> {
  const path = join(folder, name);
  const text = (await unlessMissing(readFile(path, 'utf8')))?.trim() ?? '0';
  if (!/^\d{1,10}$/.test(text)) throw new Damage(path, 'it does not hold a number');
  return Number(text);
}

/** How far the newest log can be read. Its size says nothing, since ZooKeeper makes it long in advance. */
export async function endOfNewestLog({ logs }: Survey): Promise<Zxid> {
  let lastZxid = 0;
  if (logs.length > 0) await orDamage(readLog(logs.at(-1)!.path, ({ zxid }) => (lastZxid = zxid)));
  return lastZxid;
}
