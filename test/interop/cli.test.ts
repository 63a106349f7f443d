import { expect } from 'vitest';
import { run } from '../cli/support/rookery.js';
import { ANN, roundTrip } from '../cli/support/round-trip.js';
import { withEnsemble } from '../client/support/fixture.js';
import { ensembleForTest } from '../support/ensemble.js';

const test = withEnsemble({ kind: 'apache', size: 1 });

test('a subtree goes through every command, and the whole tree moves to Rookery', async ({ world }) => {
  await roundTrip(world);
  const target = (await ensembleForTest({ size: 1 })).connectString;
  const places = `/ ${target}/ --server ${world.ensemble.connectString} ${ANN} --remote-auth digest:ann:secret`;
  expect(await run(world, `cp ${places}`)).toMatchObject({ code: 0, stderr: '' });
  expect(await run(world, `diff ${places}`)).toMatchObject({ code: 0, stdout: '', stderr: '' });
});
