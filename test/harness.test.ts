import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fourLetterWord, until } from '@rookery/harness';
import { expect, test } from 'vitest';
import { Program } from './support/program.js';

test('a member and its folder do not outlive a test process that is killed outright', async () => {
  const script = `
    import { Ensemble } from '@rookery/harness';
    const ensemble = await Ensemble.start({ size: 1 });
    console.log('serving', ensemble.ports[0], ensemble.folder);`;
  const owner = new Program(process.execPath, ['--input-type=module', '--eval', script], {
    cwd: join(import.meta.dirname, '..'),
    env: { ...process.env, FORCE_COLOR: '0' },
  });
  const [, port, folder] = await owner.sees(/serving (\d+) (.+)\n/);
  expect(await fourLetterWord(Number(port), 'ruok')).toBe('imok');

  owner.child.kill('SIGKILL');
  await until('the folder to go', () => !existsSync(folder!));
  const answer = () => fourLetterWord(Number(port), 'ruok').catch(({ code }) => code);
  await until('the port to close', async () => (await answer()) === 'ECONNREFUSED');
});
