import { once } from 'node:events';
import { parseArgs } from 'node:util';
import { Worker } from 'node:worker_threads';
import { runSeed } from './runs/run.js';
import { Summary } from './runs/summary.js';

const USAGE = `usage: npm run sim -- [--from SEED] [--count SEEDS] [--jobs THREADS] [--max-failures N]
       npm run sim -- --seed SEED [--trace]`;
const SEEDS_PER_BATCH = 25;
const PROGRESS_EVERY_MS = 5000;
const MAX_MESSAGE_LENGTH = 400;
/** Nearly all of a run's objects die young if they are given the room. */
const resourceLimits = { maxYoungGenerationSizeMb: 192 };

function refuse(problem: string): never {
  console.error(`${problem}\n${USAGE}`);
  process.exit(2);
}

function readArguments() {
  const text = { type: 'string' } as const;
  try {
    const options = { seed: text, from: text, count: text, jobs: text, 'max-failures': text };
    return parseArgs({ options: { ...options, trace: { type: 'boolean' } } }).values;
  } catch (error) {
    return refuse((error as Error).message);
  }
}

const given = readArguments();

function numberOf(name: Exclude<keyof typeof given, 'trace'>, fallback: number): number {
  const value = Number(given[name] ?? fallback);
  return Number.isInteger(value) && value >= 1 && value < 2 ** 31 ? value : refuse(`--${name} takes a number from 1`);
}

async function runMany(from: number, count: number, jobs: number, maxFailures: number): Promise<Summary> {
  const total = new Summary();
  const report = (): void => {
    const { user, system } = process.cpuUsage();
    const costMs = ((user + system) / 1000 / Math.max(total.seeds, 1)).toFixed(1);
    console.log(`${total.seeds} of ${count} seeds, ${total.failures.length} failed, ${costMs} ms of CPU each`);
  };
  let next = from;
  const work = async (): Promise<void> => {
    const worker = new Worker(new URL('runs/worker.js', import.meta.url), { resourceLimits });
    while (next < from + count && total.failures.length < maxFailures) {
      worker.postMessage([next, Math.min(SEEDS_PER_BATCH, from + count - next)]);
      next += SEEDS_PER_BATCH;
      const [summary] = (await once(worker, 'message')) as [Summary];
      total.add(summary);
      for (const { seed, message } of summary.failures) {
        console.log(`seed ${seed}: ${message.slice(0, MAX_MESSAGE_LENGTH)}\n  npm run sim -- --seed ${seed} --trace`);
      }
    }
    await worker.terminate();
  };
  const progress = setInterval(report, PROGRESS_EVERY_MS);
  await Promise.all(Array.from({ length: jobs }, work));
  clearInterval(progress);
  console.table(Object.fromEntries([...total.reached].sort(([one], [other]) => one.localeCompare(other))));
  report();
  return total;
}

if (given.seed !== undefined) {
  try {
    console.table(Object.fromEntries(runSeed(numberOf('seed', 1), given.trace ? console.log : undefined)));
  } catch (error) {
    // Left uncaught, it would end the process before a pipe had taken the trace.
    console.log(error);
    process.exitCode = 1;
  }
} else {
  if (given.trace) refuse('--trace needs --seed');
  const from = numberOf('from', 1);
  const { failures } = await runMany(from, numberOf('count', 2000), numberOf('jobs', 1), numberOf('max-failures', 10));
  if (failures.length > 0) process.exitCode = 1;
}
