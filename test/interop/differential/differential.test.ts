import { inspect } from 'node:util';
import { Code } from '@rookery/protocol';
import { expect, test } from 'vitest';
import { ensembleForTest } from '../../support/ensemble.js';
import { SERVER } from '../stage.js';
import { digestOf, Generator } from './generator.js';
import { Player } from './player.js';
import { type Step, SUPER_USER } from './steps.js';

const SEEDS = (process.env['DIFFERENTIAL_SEEDS'] ?? '1,2,3').split(',').map(Number);
const STEPS = 1500;
const STEPS_PER_TREE_COMPARISON = 50;
const SERVER_OPTIONS = {
  settings: { maxSessionTimeout: 600_000 },
  jvmFlags: [
    `-Dzookeeper.DigestAuthenticationProvider.superDigest=${digestOf(SUPER_USER)}`,
    // Nothing is reaped during a run: the two servers would do it at different steps.
    '-Dznode.container.checkIntervalMs=3600000',
  ],
};

/** What a run must reach to mean anything. */
const MUST_SEE = [
  ...[
    'create',
    'create2',
    'remove',
    'setData',
    'setAcl',
    'multi',
    'multiRead',
    'exists',
    'getData',
    'getAcl',
    'getChildren',
    'getChildren2',
    'getAllChildrenNumber',
    'getEphemerals',
    'sync',
    'auth',
    'whoAmI',
    'addWatch',
    'checkWatches',
    'removeWatches',
    'setWatches',
  ].map((name) => ` ${name}', code: 0,`),
  ...[
    Code.NoNode,
    Code.NoAuth,
    Code.BadVersion,
    Code.NodeExists,
    Code.NotEmpty,
    Code.NoChildrenForEphemerals,
    Code.InvalidAcl,
    Code.BadArguments,
    Code.NoWatcher,
    Code.RuntimeInconsistency,
  ].map((code) => `code: ${code},`),
  ...[1, 2, 3, 4].map((type) => `event ${type}`),
];

test.each(SEEDS)('replies, Stats and events agree with a standalone Apache ZooKeeper (seed %i)', async (seed) => {
  // An Apache 3.8 ensemble now and then never answers a sync.
  const ensemble = await ensembleForTest({ ...SERVER_OPTIONS, kind: SERVER, size: SERVER === 'apache' ? 1 : 3 });
  const subject = new Player(ensemble);
  const oracle = new Player(await ensembleForTest({ ...SERVER_OPTIONS, kind: 'apache', size: 1 }));
  await Promise.all([subject.open(), oracle.open()]);
  const generator = new Generator(seed);
  const unseen = new Set(MUST_SEE);

  async function compare(step: Step, label: string) {
    const context = `${label}: ${inspect(step, { depth: null, breakLength: 160 })}\n`;
    const [actual, expected] = await Promise.all([subject.play(step), oracle.play(step)]).catch((cause) => {
      throw new Error(context, { cause });
    });
    expect(actual, context).toEqual(expected);
    const text = inspect(expected, { depth: null, breakLength: Infinity, compact: true });
    for (const wanted of unseen) if (text.includes(wanted)) unseen.delete(wanted);
  }

  /** Only the killed member's sessions move. The others must keep their connections, rights and watches. */
  async function killLeader() {
    const leader = await ensemble.leader();
    const moving = subject.sessionsOn(leader);
    await leader.kill();
    await ensemble.waitServing();
    expect(await subject.move(moving)).toEqual(await oracle.move(moving));
    await ensemble.startAll();
    await subject.openInspector();
  }

  for (let i = 1; i <= STEPS; i++) {
    await compare(generator.next(), `seed ${seed}, step ${i}`);
    generator.nodes = await oracle.paths();
    if (i === STEPS / 2 && ensemble.members.length > 1) await killLeader();
    if (i % STEPS_PER_TREE_COMPARISON === 0)
      expect(await subject.tree(), `the tree after step ${i}`).toEqual(await oracle.tree());
  }
  expect(subject.normalizer.zxidOrder()).toEqual(oracle.normalizer.zxidOrder());
  expect([...unseen]).toEqual([]);
});
