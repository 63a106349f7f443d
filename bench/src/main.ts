import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseConnectString } from '@rookery/client';
import { isApacheInstalled } from '@rookery/harness';
import yargs from 'yargs';
import { hideBin } from 'yargs/helpers';
import { report } from './report.js';
import { Results, type Side } from './results.js';
import { type Job, plan, runJobs } from './runner.js';
import { select } from './selection.js';
import { THREE_WARMED } from './setups.js';
import { existingStage, LocalStage, type Stage } from './stage.js';
import type { Suite } from './suite.js';
import { SUITES } from './suites/index.js';

const RESULTS_FOLDER = join(import.meta.dirname, '../results');
const DOCS_FOLDER = join(import.meta.dirname, '../../docs');

const args = yargs(hideBin(process.argv))
  .scriptName('npm run bench --')
  .usage(
    `$0 [SUITE | SUITE/SCENARIO]...\n\nSuites: ${SUITES.map(({ name }) => name).join(', ')}. The default is table.`,
  )
  .options({
    list: { type: 'boolean', describe: 'Name every scenario' },
    side: { choices: ['rookery', 'peer'] as const, describe: "Measure one side, and keep the other's last results" },
    server: { type: 'string', requiresArg: true, describe: 'Use a running ensemble: host:port,host:port[/chroot]' },
    quick: { type: 'boolean', default: false, describe: 'Tiny sizes and times, to try the tools out' },
    rounds: { type: 'number', describe: 'How often each fault is repeated', defaultDescription: '20' },
    report: { type: 'boolean', describe: 'Measure nothing: print the stored results' },
    json: { type: 'boolean', describe: 'Print JSON instead of Markdown' },
    results: {
      type: 'string',
      requiresArg: true,
      describe: 'The folder of results',
      defaultDescription: 'bench/results',
    },
  })
  .conflicts('server', 'side')
  .check(({ rounds = 1 }) => (Number.isInteger(rounds) && rounds > 0) || '--rounds takes a whole number above 0')
  .strictOptions()
  .version(false)
  .parseSync();

function progress(text: string): void {
  const seconds = Math.round(process.uptime());
  console.error(`${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')} ${text}`);
}

function chooseStage(): Stage {
  if (args.server === undefined) return new LocalStage(args.quick, progress);
  const { hosts, chroot } = parseConnectString(args.server);
  return existingStage(hosts, chroot === '/' ? '' : chroot);
}

function chooseJobs(suites: readonly Suite[]): Job[] {
  const sides: Side[] = args.side ? [args.side] : ['rookery', 'peer'];
  const jobs = plan(suites, sides);
  if (args.server === undefined) {
    if (isApacheInstalled()) return jobs;
    progress('Apache ZooKeeper is not installed (Debian: libzookeeper-java), so Rookery is measured alone');
    return jobs.filter(({ server }) => server !== 'apache');
  }
  return jobs.filter(({ suite, scenario, side, server }) => {
    const fits = scenario.setup === THREE_WARMED && !scenario.ownServers;
    if (!fits && side === 'rookery') progress(`skipping ${suite.name}/${scenario.name}: it needs servers of its own`);
    return fits && server !== 'apache';
  });
}

async function measure(suites: readonly Suite[], results: Results): Promise<void> {
  const interrupt = new AbortController();
  // Under npm, Ctrl-C arrives twice: from the terminal and from npm.
  process.on('SIGINT', () => interrupt.abort(new Error('interrupted')));
  const { quick, rounds = quick ? 1 : 20 } = args;
  const options = { stage: chooseStage(), results, quick, rounds, progress, interrupted: interrupt.signal };
  const failures = await runJobs(chooseJobs(suites), options);
  const ending = interrupt.signal.aborted ? 'interrupted' : failures > 0 ? `${failures} failed` : 'done';
  progress(`${ending}; the results are in ${results.folder}`);
  if (failures > 0) process.exitCode = 1;
}

function print(suites: readonly Suite[], results: Results): void {
  if (args.json) {
    return console.log(JSON.stringify(Object.fromEntries(suites.map(({ name }) => [name, results.read(name)]))));
  }
  const ourName = args.server === undefined ? 'Rookery' : 'The ensemble';
  const tables = suites.map((suite) => report(suite, results.read(suite.name), ourName)).filter(Boolean);
  console.log(tables.length > 0 ? tables.join('\n\n') : `There are no results in ${results.folder}.`);
  if (args.quick) console.log('\nThese are figures of --quick, which compare nothing.');
}

/** Only the figures of full runs on local servers go into the docs. */
function drawPictures(suites: readonly Suite[], results: Results): void {
  for (const { name, draw } of suites) {
    const stored = results.read(name);
    if (draw === undefined || Object.keys(stored).length === 0) continue;
    const path = join(results.folder === RESULTS_FOLDER ? DOCS_FOLDER : results.folder, `${name}.svg`);
    writeFileSync(path, draw(stored));
    progress(`drew ${path}`);
  }
}

async function main(): Promise<void> {
  const defaults = args.report || args.list ? SUITES.map(({ name }) => name) : ['table'];
  const suites = select(SUITES, args._.length > 0 ? args._.map(String) : defaults);
  if (args.list) {
    const lines = suites.flatMap(({ name, scenarios }) =>
      scenarios.map((scenario) => `${name}/${scenario.name}`.padEnd(28) + scenario.title),
    );
    return console.log(lines.join('\n'));
  }
  // Quick runs, and runs against existing servers, are saved apart, so that they never replace the published figures.
  const folder = join(
    args.results ?? RESULTS_FOLDER,
    args.server === undefined ? '' : 'server',
    args.quick ? 'quick' : '',
  );
  const results = new Results(folder);
  if (!args.report) await measure(suites, results);
  drawPictures(suites, results);
  print(suites, results);
}

await main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 2;
});
// A scenario that failed may have left sockets open.
process.stdout.write('', () => process.exit());
