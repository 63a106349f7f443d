import { join } from 'node:path';
import type { Logger } from '@rookery/replica';
import { exists, type Folders, isInterrupted, namesIn } from '@rookery/storage';
import { hasPeers, type ServerConfig } from './config/server-config.js';
import { requireFreePort } from './listen.js';

/** Whether there are files of ZooKeeper's, a receipt for an import whose data is gone, or an unfinished import. */
async function needsTakeOver(folders: Folders, { dataDir, dataLogDir }: ServerConfig): Promise<boolean> {
  for (const folder of [dataDir, dataLogDir]) {
    if ((await namesIn(join(folder, 'version-2'))).length > 0) return true;
    if ((await exists(join(folder, 'version-2.imported'))) && (await folders.isNew())) return true;
  }
  return isInterrupted(folders, 'importing');
}

/** Most starts have nothing to do with ZooKeeper, and do not load the code that reads its files. */
export async function takeOverIfNeeded(folders: Folders, config: ServerConfig, logger: Logger): Promise<void> {
  if (!(await needsTakeOver(folders, config))) return;
  const { takeOver } = await import('@rookery/offline');
  const beforeImport = (): Promise<void> => requireFreePort(config, logger);
  await takeOver(folders, { ...config, hasPeers: hasPeers(config), logger, beforeImport });
}
