import type { Run, Side, SuiteResults } from './results.js';
import type { Measure, Scenario, Suite } from './suite.js';

const MISSED = 'MISSED';

export function formatNumber(value: number): string {
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString('en-US', digits);
}

export function figureOf(run: Pick<Run, 'figures'> | undefined, figure: string): number | undefined {
  const value = run?.figures?.[figure];
  return typeof value === 'number' ? value : undefined;
}

/** How many times better `ours` is. */
function ratioOf({ better }: Measure, ours?: number, theirs?: number): number | undefined {
  if (better === undefined || ours === undefined || theirs === undefined) return undefined;
  return better === 'higher' ? ours / theirs : theirs / ours;
}

function describeGoal({ goal }: Measure, ours?: number, ratio?: number): string {
  if (goal === undefined) return '';
  const judged = (text: string, value: number | undefined, isMet: (value: number) => boolean) =>
    value === undefined ? text : `${text}: ${isMet(value) ? 'met' : MISSED}`;
  if ('times' in goal) return judged(`${goal.times}x`, ratio, (value) => value >= goal.times);
  if ('atLeast' in goal) return judged(`${formatNumber(goal.atLeast)}`, ours, (value) => value >= goal.atLeast);
  return judged(goal.atMost === 0 ? 'none' : `at most ${goal.atMost}`, ours, (value) => value <= goal.atMost);
}

function cell(run: Run | undefined, { figure }: Measure): string {
  const value = figureOf(run, figure);
  return run?.failure ? 'failed' : value === undefined ? '' : formatNumber(value);
}

/** Rounded down, so that a ratio just short of its goal never reads as the goal. */
const formatRatio = (ratio: number | undefined) =>
  ratio === undefined || !Number.isFinite(ratio) ? '' : `${(Math.floor(ratio * 100) / 100).toFixed(2)}x`;

function describeGenerator(runs: (Run | undefined)[]): string {
  const shares = runs.flatMap((run) => figureOf(run, 'generatorCpuPercent') ?? []);
  return shares.map((share) => `${Math.round(share)}%`).join(' / ');
}

type Row = Record<string, string>;
type Runs = SuiteResults[string];
type SideNames = Record<Side, string>;

const SIDES = ['rookery', 'peer'] as const;
const TEXT_COLUMNS = ['Scenario', 'Measure', 'Client', 'Server', 'Goal'];

function compare(measure: Measure, { rookery, peer }: Runs): Row {
  const ours = figureOf(rookery, measure.figure);
  const ratio = ratioOf(measure, ours, figureOf(peer, measure.figure));
  return { 'Times better': formatRatio(ratio), Goal: describeGoal(measure, ours, ratio) };
}

function rowPerMeasure({ title, measures }: Scenario, runs: Runs, names: SideNames): Row[] {
  return measures.map((measure, i) => ({
    Scenario: i === 0 ? title : '',
    Measure: measure.label,
    ...Object.fromEntries(SIDES.map((side) => [names[side], cell(runs[side], measure)])),
    ...compare(measure, runs),
    'Generator CPU': i === 0 ? describeGenerator([runs.rookery, runs.peer]) : '',
  }));
}

/** The ratio is that of a group's first measure. A goal that another one misses is named beside it. */
function rowPerGroup({ title, measures }: Scenario, runs: Runs, names: SideNames): Row[] {
  return [...new Set(measures.map(({ group }) => group!))].flatMap((group, i) => {
    const [first, ...rest] = measures.filter((measure) => measure.group === group);
    const misses = rest.filter((measure) => compare(measure, runs)['Goal']!.endsWith(MISSED));
    const verdict = compare(first!, runs);
    const goals = [verdict['Goal'], ...misses.map(({ label }) => `no ${label}: ${MISSED}`)];
    return SIDES.filter((side) => runs[side]).map((side, j) => ({
      Scenario: i + j === 0 ? title : '',
      Client: j === 0 ? group : '',
      Server: names[side],
      ...Object.fromEntries([first!, ...rest].map((measure) => [measure.label, cell(runs[side], measure)])),
      ...(side === 'rookery' && { ...verdict, Goal: goals.filter(Boolean).join('; ') }),
    }));
  });
}

/** A Markdown table that also reads well in a terminal. Columns with nothing in them are left out. */
function markdownTable(rows: readonly Row[]): string {
  const columns = [...new Set(rows.flatMap((row) => Object.keys(row)))]
    .filter((name) => rows.some((row) => row[name]))
    .map((name) => {
      const texts = [name, ...rows.map((row) => row[name] ?? '')];
      const width = Math.max(...texts.map((text) => text.length));
      const isText = TEXT_COLUMNS.includes(name);
      const padded = texts.map((text) => (isText ? text.padEnd(width) : text.padStart(width)));
      return padded.toSpliced(1, 0, '-'.repeat(width - 1) + (isText ? '-' : ':'));
    });
  return columns[0]!.map((_, line) => `| ${columns.map((column) => column[line]).join(' | ')} |`).join('\n');
}

function describeRuns(name: string, runs: readonly Run[]): string {
  if (runs.length === 0) return `${name} was not measured.`;
  const times = runs.map(({ at }) => at.slice(0, 16).replace('T', ' ')).toSorted();
  const machines = [...new Set(runs.map(({ machine }) => machine))].join('; ');
  return `${name}: ${times[0]} to ${times.at(-1)} UTC, on ${machines}.`;
}

/** The suite's table, with when and where each side was measured. Empty if none of it was. */
export function report(suite: Suite, results: SuiteResults, ourName = 'Rookery'): string {
  const scenarios = suite.scenarios.filter(({ name }) => results[name]);
  if (scenarios.length === 0) return '';
  const names = { rookery: ourName, peer: suite.peer?.name ?? '' };
  const rows = scenarios.flatMap((scenario) =>
    (scenario.measures[0]?.group ? rowPerGroup : rowPerMeasure)(scenario, results[scenario.name]!, names),
  );
  const runsOf = (side: Side) => scenarios.flatMap(({ name }) => results[name]![side] ?? []);
  const notes = SIDES.filter((side) => names[side]).map((side) => describeRuns(names[side], runsOf(side)));
  return [`### ${suite.name}`, markdownTable(rows), notes.join('\n')].join('\n\n');
}
