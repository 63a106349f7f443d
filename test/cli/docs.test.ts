import { readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { ROOKERY_BIN } from '@rookery/harness';
import { expect } from 'vitest';
import { withEnsemble } from '../client/support/fixture.js';
import { REPOSITORY, start } from '../client/support/programs.js';

const test = withEnsemble({ kind: 'rookery', size: 1 });

function examples(page: string, language: string): string {
  const blocks = readFileSync(join(REPOSITORY, 'docs', page), 'utf8').matchAll(/^```(\w+)\n(.*?)^```/gms);
  return [...blocks].map(([, kind, body]) => (kind === language ? body : '')).join('');
}

test.concurrent("the client guide's examples print what they say", async ({ world }) => {
  const source = examples('client.md', 'js').replaceAll(
    '127.0.0.1:2181,127.0.0.1:2182',
    world.ensemble.connectString + world.root,
  );
  const expected = [...source.matchAll(/\/\/ → (.*\n)/g)].map(([, line]) => line);
  const { ended } = start(process.execPath, ['--input-type=module'], { input: source, env: { FORCE_COLOR: '0' } });
  expect(expected.length).toBeGreaterThan(10);
  expect(await ended).toMatchObject({ code: 0, stderr: '', stdout: expected.join('') });
});

test.concurrent("the command reference's examples print what they say", async ({ world }) => {
  const env = {
    PATH: [dirname(ROOKERY_BIN), dirname(process.execPath), process.env.PATH].join(delimiter),
    ROOKERY_SERVER: world.ensemble.connectString + world.root,
  };
  const steps = examples('cli.md', 'console').split(/^\$ /m).slice(1);
  expect(steps.length).toBeGreaterThan(10);
  for (const step of steps) {
    const [command, ...lines] = step.split('\n');
    const pattern = lines
      .join('\n')
      .replace(/[.*+?^${}()|[\]\\]/g, '\\$&')
      .replaceAll('…', '.*')
      .replace(/ {2,}/g, ' +');
    const { code, stdout } = await start('sh', ['-c', `exec 2>&1; ${command}`], { env }).ended;
    expect(stdout, command).toMatch(new RegExp(`^${pattern}$`));
    expect(code, command).toBe(0);
  }
});
