import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeEntry, encodeEntry } from '@rookery/consensus';
import { requests } from '@rookery/harness';
import { Level } from 'level';
import { expect, test } from 'vitest';
import { ensembleForTest, folderForTest } from '../support/ensemble.js';
import { times } from '../support/simulated.js';

test('a member whose log holds other data under sound checksums stops, and then repairs itself', async () => {
  const ensemble = await ensembleForTest();
  const [member] = await ensemble.followers();
  await (await member.connect()).call(requests.create('/n', 'the true value'));
  await member.kill('SIGTERM');
  const log = join(member.dataDir, 'rookery/log');
  const segment = join(
    log,
    readdirSync(log).find((name) => name.startsWith('segment'))!,
  );
  const database = new Level<Buffer, Buffer>(segment, {
    keyEncoding: 'buffer',
    valueEncoding: 'buffer',
    compression: false,
  });
  const [key, bytes] = (await database.iterator().all()).find(([, value]) => value.includes('true value'))!;
  const entry = decodeEntry(bytes);
  const { payload } = entry;
  payload.write('fake', payload.indexOf('true value'));
  await database.put(key, encodeEntry(entry).bytes);
  // Rookery never writes a key twice, so the old value must go.
  await database.compactRange(key, key);
  await database.close();

  member.start();
  expect(await member.exited).toBe(1);
  expect(member.log()).toContain("this member's state differs from a quorum's");
  await ensemble.startAll();
  const { data } = await (await member.connect()).call(requests.getData('/n'));
  expect(String(data)).toBe('the true value');
});

test('D1: the first write error ends the process, and all that was acknowledged loads', async () => {
  // The system refuses to let any file grow past 16 MiB, which a segment does just before it ends.
  const limit = join(folderForTest(), 'limit');
  writeFileSync(limit, '');
  const script = `trap '' XFSZ; [ -e "$0" ] && ulimit -f 32768; exec "$@"`;
  const ensemble = await ensembleForTest({ size: 1, wrapper: () => ['sh', '-c', script, limit] });
  const member = ensemble.member(1);
  const client = await member.connect();
  const acknowledged: string[] = [];
  const write = async () => {
    for (let i = 0; i < 100; i++)
      acknowledged.push((await client.call(requests.create(`/${i}`, Buffer.alloc(500_000)))).path);
  };
  await expect(write()).rejects.toThrow(/closed/);
  expect(await member.exited).toBe(1);
  expect(member.log()).toMatch(/stopping: \S+ cannot be used \(.*File too large/);
  rmSync(limit);
  await ensemble.startAll();
  const names = await (await member.connect()).call(requests.getChildren('/'));
  expect(acknowledged.length).toBeGreaterThan(5);
  expect(names.slice(1).map((name) => `/${name}`)).toEqual(acknowledged);
});

test('D4: writes just under jute.maxbuffer that grow when logged are replicated and reloaded', async () => {
  const ensemble = await ensembleForTest();
  const [away] = await ensemble.followers();
  await away.kill();
  const client = await (await ensemble.leader()).connect();
  // The log adds a Stat to each create, which more than doubles it.
  const names = times(19_000, (i) => i.toString(36).padStart(4, '0'));
  await client.call(requests.create('/n', Buffer.alloc(1_048_575 - 50)));
  await client.call(requests.multi(names.map((name) => requests.create(`/n/${name}`))));
  await ensemble.startAll();
  await ensemble.killAll();
  await ensemble.startAll();
  const reader = await away.connect();
  expect(await reader.call(requests.exists('/n'))).toMatchObject({ dataLength: 1_048_525, numChildren: names.length });
});
