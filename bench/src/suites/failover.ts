import { isApacheInstalled } from '@rookery/harness';
import { BACKGROUND_SESSIONS } from '../failover/background.js';
import { type Fault, FAULTS } from '../failover/faults.js';
import { JavaProbes } from '../failover/java-probes.js';
import { drawFailover } from '../failover/picture.js';
import { playRound, type ProbeOutcome, type RoundOutcome } from '../failover/round.js';
import { formatNumber } from '../report.js';
import { APACHE_NO_WORKERS, type Setup, withApacheFlags } from '../setups.js';
import { median, sum } from '../statistics.js';
import type { Figures } from '../results.js';
import { APACHE, type Context, lower, type Measure, none, type Scenario, type Suite } from '../suite.js';
import { createKeys } from '../znodes.js';

/** Members are restarted in every round, so warming them up would have no effect. */
const THREE: Setup = { options: withApacheFlags(3, [...APACHE_NO_WORKERS, '-XX:+UseParallelGC']) };

function summarize(client: 'bare' | 'java', outcomes: readonly ProbeOutcome[]): Figures {
  if (outcomes.length === 0) return {};
  const gapsMs = outcomes.map(({ gapMs }) => gapMs);
  const total = (field: keyof ProbeOutcome) => sum(outcomes.map((outcome) => outcome[field]));
  const figures = {
    Rounds: outcomes.length,
    GapsMs: gapsMs,
    MedianGapMs: median(gapsMs),
    WorstGapMs: Math.max(...gapsMs),
    Lost: total('lost'),
    Doubled: total('doubled'),
    DoubledByRetry: total('doubledByRetry'),
    SessionsLost: total('sessionsLost'),
    Dropped: total('dropped'),
  };
  return Object.fromEntries(Object.entries(figures).map(([name, value]) => [client + name, value]));
}

function measuresOf(client: 'bare' | 'java', group: string, goal?: number): Measure[] {
  return [
    lower('MedianGapMs', 'median gap, ms', goal),
    lower('WorstGapMs', 'worst gap, ms'),
    none('Lost', 'writes lost'),
    none('Doubled', 'doubled'),
    { figure: 'DoubledByRetry', label: 'doubled by a retry' },
    none('SessionsLost', 'sessions lost'),
    none('Dropped', 'connections dropped'),
    { figure: 'Rounds', label: 'rounds' },
  ].map((measure) => ({ ...measure, figure: client + measure.figure, group }));
}

async function repeat(fault: Fault, context: Context): Promise<Figures> {
  const { rounds } = context;
  const keys = await createKeys(context, { count: BACKGROUND_SESSIONS });
  const javaProbes = isApacheInstalled() ? new JavaProbes(context.signal) : undefined;
  const outcomes: RoundOutcome[] = [];
  for (let number = 1; number <= rounds; number++) {
    const outcome = await playRound(context, { fault, number, keys, javaProbes, isTraced: number === rounds });
    outcomes.push(outcome);
    const javaGap = outcome.java ? `, Java ${formatNumber(outcome.java.gapMs)} ms` : '';
    context.progress(`  round ${number} of ${rounds}: gap ${formatNumber(outcome.bare.gapMs)} ms${javaGap}`);
  }
  return {
    ...summarize(
      'bare',
      outcomes.map(({ bare }) => bare),
    ),
    ...summarize(
      'java',
      outcomes.flatMap(({ java }) => java ?? []),
    ),
    trace: outcomes.at(-1)!.trace,
  };
}

const scenarioOf = (fault: Fault): Scenario => ({
  name: fault.name,
  title: fault.title,
  setup: THREE,
  measures: [...measuresOf('bare', 'bare', fault.goal), ...measuresOf('java', 'Java')],
  run: (context) => repeat(fault, context),
});

export const failover: Suite = {
  name: 'failover',
  peer: APACHE,
  scenarios: FAULTS.map(scenarioOf),
  draw: drawFailover,
};
