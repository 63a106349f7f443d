import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Program } from '../support/program.js';
import { CHROOT, dataAt, direct, stage } from './stage.js';

test('kazoo keeps its session, lock, watch and rights when the leader, then all, are killed', async () => {
  const { ensemble, hosts } = await stage();
  // Debian's packages belong to Debian's Python, whatever is first on the path.
  const program = new Program('/usr/bin/python3', [join(import.meta.dirname, 'programs/kazoo_client.py'), hosts]);
  expect(await direct(program, ensemble)).toEqual([
    'nodes',
    'transaction',
    'acls',
    'leader killed',
    'all killed',
    'close',
  ]);
  expect(await dataAt(ensemble, `${CHROOT}/watched`)).toBe('all');
});
