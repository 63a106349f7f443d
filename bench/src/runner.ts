import { setMaxListeners } from 'node:events';
import type { ServerKind } from '@rookery/harness';
import { figureOf, formatNumber } from './report.js';
import type { Figures, Results, Side } from './results.js';
import { inOwnPath, type Stage } from './stage.js';
import type { Measure, Scenario, Suite } from './suite.js';

const DEFAULT_LIMIT_MS = 120_000;

export interface Job {
  readonly suite: Suite;
  readonly scenario: Scenario;
  readonly side: Side;
  readonly server: ServerKind;
}

export interface RunOptions {
  readonly stage: Stage;
  readonly results: Results;
  readonly quick: boolean;
  readonly rounds: number;
  readonly interrupted: AbortSignal;
  readonly progress: (text: string) => void;
}

/** Each scenario on each side, in an order that starts every ensemble once. */
export function plan(suites: readonly Suite[], sides: readonly Side[]): Job[] {
  const jobs = suites.flatMap((suite) =>
    suite.scenarios.flatMap((scenario) =>
      sides.flatMap((side): Job[] => {
        if (side === 'rookery') return [{ suite, scenario, side, server: 'rookery' }];
        return suite.peer && !scenario.alone ? [{ suite, scenario, side, server: suite.peer.server }] : [];
      }),
    ),
  );
  const firstUse = ({ scenario, server }: Job) =>
    jobs.findIndex((job) => job.scenario.setup === scenario.setup && job.server === server);
  return jobs.toSorted((a, b) => firstUse(a) - firstUse(b));
}

/** Records every outcome as it comes, and returns how many jobs failed. */
export async function runJobs(jobs: readonly Job[], options: RunOptions): Promise<number> {
  const { stage, results, progress, interrupted } = options;
  let failures = 0;
  for (const [i, job] of jobs.entries()) {
    const { suite, scenario, side } = job;
    progress(`[${i + 1}/${jobs.length}] ${suite.name}/${scenario.name}: ${side === 'peer' ? suite.peer?.name : side}`);
    try {
      const figures = await runJob(job, options);
      results.record(suite.name, scenario.name, side, { figures });
      progress(summarize(scenario, figures));
    } catch (error) {
      failures++;
      if (interrupted.aborted) break;
      const failure = (error as Error).message;
      results.record(suite.name, scenario.name, side, { failure });
      progress(`FAILED: ${failure}`);
      await stage.clear();
    }
  }
  await stage.clear();
  return failures;
}

function summarize({ measures }: Scenario, figures: Figures): string {
  const shown: Measure[] = [...measures, { figure: 'generatorCpuPercent', label: 'generator CPU %' }];
  const parts = shown.flatMap(({ figure, label, group }, i) => {
    const value = figureOf({ figures }, figure);
    const heading = group && group !== shown[i - 1]?.group ? `${group}: ` : '';
    return value === undefined ? [] : `${heading}${label} ${formatNumber(value)}`;
  });
  return `  ${parts.join('; ')}`;
}

async function runJob({ scenario, side, server }: Job, options: RunOptions): Promise<Figures> {
  const { stage, quick, rounds, interrupted } = options;
  const { setup, limitMs = DEFAULT_LIMIT_MS } = scenario;
  const servers = await stage.serversFor(setup, server, interrupted);
  interrupted.throwIfAborted();
  const over = new AbortController();
  const signal = AbortSignal.any([interrupted, over.signal]);
  setMaxListeners(0, signal);
  const timer = setTimeout(() => over.abort(new Error(`it made no progress for ${limitMs / 1000} s`)), limitMs);
  const progress = (text: string) => {
    timer.refresh();
    options.progress(text);
  };
  const aborted = new Promise<never>((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
  const context = { endpoints: servers.endpoints, ensemble: servers.ensemble!, side, quick, rounds, signal, progress };
  return inOwnPath(
    servers,
    // Aborting stops whatever a scenario that failed has left running.
    (place) => Promise.race([scenario.run({ ...context, ...place }), aborted]).finally(() => over.abort()),
    setup.singleUse,
  ).finally(() => clearTimeout(timer));
}
