import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { requests } from '@rookery/harness';
import { expect, test } from 'vitest';
import { ensembleForTest, folderForTest } from '../support/ensemble.js';

/** Makes every write to standard output or standard error hang, as on a file server that has gone. */
const SHIM = `
#include <sys/syscall.h>
#include <unistd.h>
ssize_t write(int fd, const void *bytes, size_t length) {
  while (fd == 1 || fd == 2) pause();
  return syscall(SYS_write, fd, bytes, length);
}`;

test('a log file that hangs holds up neither clients nor a stop', async () => {
  const shim = join(folderForTest(), 'shim.so');
  execFileSync('cc', ['-shared', '-fPIC', '-x', 'c', '-', '-o', shim], { input: SHIM });
  const ensemble = await ensembleForTest({ size: 1, settings: { 'audit.enable': true }, env: { LD_PRELOAD: shim } });
  const member = ensemble.member(1);
  await (await member.connect()).call(requests.create('/served'));
  expect(await member.kill('SIGTERM')).toBe('SIGKILL');
  expect(member.log()).toBe('');
});
