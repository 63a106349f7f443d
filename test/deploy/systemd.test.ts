import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { claimPorts, ROOKERY_BIN } from '@rookery/harness';
import { expect, test } from 'vitest';
import { folderForTest } from '../support/ensemble.js';
import { run } from '../support/program.js';
import { REPOSITORY } from './manifests.js';

const UNIT = join(REPOSITORY, 'deploy/systemd/rookery.service');

test('systemd finds nothing wrong with the unit', async () => {
  expect(await run('systemd-analyze', ['verify', UNIT])).toEqual({ code: 0, output: '' });
});

test('the unit hides no folder, and a member whose data it makes read-only refuses to start', async () => {
  const hiding = /^(PrivateTmp|DynamicUser|TemporaryFileSystem|InaccessiblePaths|RootDirectory|ProtectHome)=.*/gm;
  expect(readFileSync(UNIT, 'utf8').match(hiding)).toEqual(['ProtectHome=read-only']);

  const dataDir = folderForTest();
  cpSync(join(REPOSITORY, 'test/fixtures/zookeeper-3.8/version-2'), join(dataDir, 'version-2'), { recursive: true });
  const config = join(dataDir, 'zoo.cfg');
  const lines = [`clientPort=${await claimPorts(1)}`, 'clientPortAddress=127.0.0.1', 'admin.enableServer=false'];
  writeFileSync(config, [`dataDir=${dataDir}`, ...lines].join('\n'));
  const readOnly = ['--mount', 'sh', '-ec', 'mount --bind -o ro "$0" "$0"; exec "$@"', dataDir];
  const { code, output } = await run('unshare', [...readOnly, process.execPath, ROOKERY_BIN, 'server', config]);
  expect(code).toBe(1);
  expect(output).toContain(`${dataDir}/rookery cannot be used`);
});
