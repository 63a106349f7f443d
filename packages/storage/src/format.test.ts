import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Level } from 'level';
import { expect, test } from 'vitest';
import { reopen, scratchFolder } from './testing/fixtures.js';

// A store as format 1 writes it, in hexadecimal: a snapshot at zxid 2, then entries 3 and 5, with 4 truncated.
const { files, segments } = JSON.parse(readFileSync(new URL('testing/format-1.json', import.meta.url), 'utf8'));

test('a store of format 1 keeps opening', async () => {
  const home = scratchFolder();
  for (const [name, bytes] of Object.entries(files)) {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), bytes, 'hex');
  }
  for (const [name, records] of Object.entries(segments)) {
    const database = new Level(join(home, name), { keyEncoding: 'hex', valueEncoding: 'hex', compression: false });
    for (const [key, value] of Object.entries(records)) await database.put(key, value);
    await database.close();
  }
  expect(await reopen(home)).toMatchObject({
    recovered: { snapshotZxid: 2, zxids: [1, 2, 3, 5] },
    ballot: { epoch: 3, votedFor: 2, standing: 'trusted' },
  });
});
