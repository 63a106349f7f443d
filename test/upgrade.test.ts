import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '@rookery/client';
import { ROOKERY_BIN, until } from '@rookery/harness';
import { expect, onTestFinished, test } from 'vitest';
import { ensembleForTest } from './support/ensemble.js';
import { RECONFIG } from './support/growing.js';
import { NEXT_VERSION, nextRelease } from './support/next-release.js';
import { run } from './support/program.js';

const TODAY = NEXT_VERSION - 1;

/** Keeps sequential creates in flight in one session, none of which may fail. */
async function startLoad(ensemble) {
  const zk = await connect(ensemble.connectString, { sessionTimeoutMs: 30_000 });
  onTestFinished(() => zk.close());
  await zk.create('/jobs');
  await zk.create('/alive', '', { ephemeral: true });
  const acknowledged: string[] = [];
  let isRunning = true;
  const lanes = Promise.all(
    Array.from({ length: 4 }, async () => {
      while (isRunning)
        acknowledged.push((await zk.create('/jobs/j-', '', { sequential: true })).path.slice('/jobs/'.length));
    }),
  );
  // A failure is reported by whichever step next waits for the lanes.
  lanes.catch(() => {});
  return {
    async goesOn() {
      const { length } = acknowledged;
      await Promise.race([lanes, until('more writes', () => acknowledged.length > length + 20)]);
    },
    async expectNothingLost() {
      isRunning = false;
      await lanes;
      await zk.sync();
      expect((await zk.children('/jobs')).toSorted()).toEqual(acknowledged.toSorted());
      expect(await zk.exists('/alive')).toBeDefined();
    },
  };
}

function hashOfData(folder: string) {
  const hash = createHash('sha256');
  for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
    if (entry.isFile()) hash.update(entry.name).update(readFileSync(join(entry.parentPath, entry.name)));
  }
  return hash.digest('hex');
}

test(
  'an ensemble under load is upgraded, rolled back, upgraded and raised, and loses nothing',
  { timeout: 180_000 },
  async () => {
    const settings = {
      'DigestAuthenticationProvider.superDigest': RECONFIG['DigestAuthenticationProvider.superDigest'],
    };
    const ensemble = await ensembleForTest({ settings, env: { ROOKERY_PEER_SECRET: 'a secret for this test alone' } });
    const [today, next] = [ensemble.member(1).command, nextRelease()];
    const env = { ...process.env, ROOKERY_SERVER: ensemble.connectString, ROOKERY_AUTH: 'digest:super:secret' };
    const rookery = (...words) => run(ROOKERY_BIN, words, { env });
    const versions = async () =>
      JSON.parse((await rookery('status', '--json')).output).map((row) => [
        row.ensembleVersion,
        row.supportedVersions[1],
      ]);
    const load = await startLoad(ensemble);
    async function install(command, ...members) {
      for (const member of members) {
        member.useCommand(command);
        await member.restart('SIGTERM');
        await ensemble.waitServing();
        await load.goesOn();
      }
    }
    const [first, second, third] = ensemble.members;

    await install(next, first, second);
    expect(await versions()).toEqual([
      [TODAY, NEXT_VERSION],
      [TODAY, NEXT_VERSION],
      [TODAY, TODAY],
    ]);
    // Each release leads the other.
    for (const { id } of [first, third]) {
      expect((await rookery('members', 'lead', String(id))).code).toBe(0);
      await load.goesOn();
    }
    expect(await rookery('raise-version')).toEqual({ code: 1, output: expect.stringMatching(/does not support/) });
    await install(next, third);
    await install(today, first, second, third);
    expect(await versions()).toEqual(ensemble.members.map(() => [TODAY, TODAY]));

    await install(next, first, second, third);
    expect(await rookery('raise-version')).toEqual({
      code: 0,
      output: `the ensemble runs at version ${NEXT_VERSION}\n`,
    });
    await until('every member to apply it', async () =>
      (await versions()).every(([version]) => version === NEXT_VERSION),
    );
    await load.goesOn();

    // It is now too late to roll back, with the data or without it.
    await third.kill('SIGTERM');
    const before = hashOfData(third.dataDir);
    third.useCommand(today);
    third.start();
    expect(await third.exited).toBe(1);
    expect(third.log().slice(-500)).toMatch(/NEWER_FORMAT/);
    expect(hashOfData(third.dataDir)).toBe(before);
    await install(next, third);

    await third.kill('SIGTERM');
    rmSync(join(third.dataDir, 'rookery'), { recursive: true });
    const logged = third.log().length;
    third.useCommand(today);
    third.start();
    await until('the refusal', () => /NEWER_FORMAT/.test(third.log().slice(logged)), 10_000);
    expect(await third.mode()).toBeUndefined();
    await install(next, third);
    await load.expectNothingLost();
  },
);
