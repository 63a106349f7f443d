import { cpSync, existsSync, readdirSync, rmSync, truncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Ensemble, type Member, requests, until } from '@rookery/harness';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { flipBit, writtenBytes } from '../../packages/storage/src/testing/fixtures.js';

const settings = { snapSizeLimitInKb: 4, 'rookery.historyRetainedBytes': 0 };

const root = (member: Member) => join(member.dataDir, 'rookery');
const filesOf = (member: Member, pattern: RegExp) =>
  readdirSync(root(member), { recursive: true, encoding: 'utf8' })
    .filter((name) => pattern.test(name) && !name.includes('.aside'))
    .map((name) => join(root(member), name))
    .filter((path) => writtenBytes(path) > 0)
    .sort();

function flipSnapshots(newest: string) {
  const folder = dirname(newest);
  for (const name of readdirSync(folder)) if (name.startsWith('snapshot')) flipBit(join(folder, name));
}
const cut = (path: string) => truncateSync(path, writtenBytes(path) >> 1);
const remove = (path: string) => rmSync(path);

/** Each kind of file, harmed in one way. packages/storage goes through every pairing. */
const DAMAGES = [
  ['a bit flipped in the log', /segment-\w+\/\d+\.log$/, flipBit],
  ['a cut file of the log', /segment-\w+\/\d+\.log$/, cut],
  ['a deleted file of the log', /segment-\w+\/\d+\.log$/, remove],
  ['a bit flipped in every snapshot', /^state\/snapshot-\w+-\w+$/, flipSnapshots],
  ['a deleted ballot', /^state\/ballot$/, remove],
  ['a cut mark', /^log\/mark$/, cut],
  ['a bit flipped in the format file', /^format$/, flipBit],
] as const;

/** Leaves the member stopped, with snapshots that it needs, and log after them in several segments. */
async function fill(ensemble: Ensemble, member: Member) {
  const write = async (request) => {
    await ensemble.startAll();
    const client = await member.connect();
    await client.call(request);
    return client;
  };
  (await write(requests.create('/large', Buffer.alloc(50_000)))).drop();
  await member.kill('SIGTERM');
  const logged = member.log().length;
  const client = await write(requests.create('/a'));
  // Once every retained snapshot is from this start, the first segment goes.
  while (member.log().slice(logged).split('wrote a snapshot').length <= 4) {
    await client.call(requests.setData('/large', Buffer.alloc(50_000)));
  }
  await client.call(requests.create('/b'));
  await member.kill('SIGTERM');
  await write(requests.create('/c', 'x'.repeat(2000)));
  await member.kill('SIGTERM');
}

describe.each([1, 3])('of %i members, one', (size) => {
  let ensemble: Ensemble;
  let member: Member;
  let sound: string;

  beforeAll(async () => {
    ensemble = await Ensemble.create({ size, settings });
    member = ensemble.member(size);
    await fill(ensemble, member);
    cpSync(root(member), (sound = join(ensemble.folder, 'sound')), { recursive: true });
  }, 120_000);
  afterAll(() => ensemble.stop());

  /** Returns the file or folder that the member should name. */
  async function damage(pattern: RegExp, harm: (path: string) => void) {
    await member.kill();
    rmSync(root(member), { recursive: true });
    cpSync(sound, root(member), { recursive: true });
    const path = filesOf(member, pattern).at(-1)!;
    harm(path);
    return path.replace(/(segment-\w+)\/.*/, '$1');
  }

  /** Starts the member. The result gives what it has logged since. */
  function start() {
    const logged = member.log().length;
    member.start();
    return () => member.log().slice(logged);
  }

  test.each(size === 1 ? DAMAGES : [])('with %s refuses by name, and again', async (_, pattern, harm) => {
    const named = await damage(pattern, harm);
    for (const _attempt of [1, 2]) {
      const log = start();
      expect(await member.exited).toBe(1);
      expect(log()).toContain(`${named} is damaged`);
      expect(log()).toContain('restore dataDir and dataLogDir from a backup');
    }
  });

  test.each(size === 3 ? DAMAGES : [])('with %s sets its data aside and repairs itself', async (_, pattern, harm) => {
    const named = await damage(pattern, harm);
    const log = start();
    await ensemble.waitServing();
    expect(log()).toContain(`${named} is damaged`);
    expect(log()).toContain('"dataStatus":"repairing"');
    expect(['state.aside', 'log.aside'].filter((name) => !existsSync(join(root(member), name)))).toEqual([]);
    const client = await member.connect();
    expect(await client.call(requests.getChildren('/'))).toEqual(['zookeeper', 'large', 'a', 'b', 'c']);
  });

  test.each(size === 3 ? [DAMAGES[0]] : [])('with %s has no vote until it is repaired', async (_, pattern, harm) => {
    await damage(pattern, harm);
    await ensemble.member(1).kill();
    const log = start();
    await until('the member to say why it waits', () => log().includes('waits for the others to elect a leader'));
    expect(log()).toContain('linked to a member');
    expect(await Promise.all([member.mode(), ensemble.member(2).mode()])).toEqual([undefined, undefined]);
    await ensemble.startAll();
    await ensemble.member(2).kill();
    await ensemble.waitServing();
    await (await member.connect()).call(requests.create('/d'));
  });
});
