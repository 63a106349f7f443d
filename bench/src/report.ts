import type { Run, SuiteResults } from './results.js';
import type { Measure, Suite } from './suite.js';

export function formatNumber(value: number): string {
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString('en-US', digits);
}

export function figureOf(run: Pick<Run, 'figures'> | undefined, figure: string): number | undefined {
  const value = run?.figures?.[figure];
  return typeof value === 'number' ? value : undefined;
}

/** How many times better `ours` is. */
export function ratioOf({ better }: Measure, ours?: number, theirs?: number): number | undefined {
  if (better === undefined || ours === undefined || theirs === undefined) return undefined;
  return better === 'higher' ? ours / theirs : theirs / ours;
}

function describeGoal({ goal }: Measure, ours?: number, ratio?: number): string {
  if (goal === undefined) return '';
  const judged = (text: string, value: number | undefined, isMet: (value: number) => boolean) =>
    value === undefined ? text : `${text}: ${isMet(value) ? 'met' : 'MISSED'}`;
  if ('times' in goal) return judged(`${goal.times}x`, ratio, (value) => value >= goal.times);
  if ('atLeast' in goal) return judged(`${formatNumber(goal.atLeast)}`, ours, (value) => value >= goal.atLeast);
  return judged(goal.atMost === 0 ? 'none' : `at most ${goal.atMost}`, ours, (value) => value <= goal.atMost);
}

const cell = (run: Run | undefined, value: number | undefined) =>
  run?.failure ? 'failed' : value === undefined ? '' : formatNumber(value);

/** Rounded down, so that a ratio just short of its goal never reads as the goal. */
const formatRatio = (ratio: number | undefined) =>
  ratio === undefined || !Number.isFinite(ratio) ? '' : `${(Math.floor(ratio * 100) / 100).toFixed(2)}x`;

function describeGenerator(runs: (Run | undefined)[]): string {
  const shares = runs.flatMap((run) => figureOf(run, 'generatorCpuPercent') ?? []);
  return shares.map((share) => `${Math.round(share)}%`).join(' / ');
}

/** A Markdown table that also reads well in a terminal. Columns with nothing in them are left out. */
function markdownTable(header: string[], rows: string[][]): string {
  const columns = header
    .map((name, i) => [name, ...rows.map((row) => row[i]!)])
    .filter((column) => column.slice(1).some(Boolean))
    .map((column) => {
      const width = Math.max(...column.map((text) => text.length));
      const isText = ['Scenario', 'Measure', 'Goal'].includes(column[0]!);
      const padded = column.map((text) => (isText ? text.padEnd(width) : text.padStart(width)));
      return padded.toSpliced(1, 0, '-'.repeat(width - 1) + (isText ? '-' : ':'));
    });
  return columns[0]!.map((_, line) => `| ${columns.map((column) => column[line]).join(' | ')} |`).join('\n');
}

/** The suite's table, with when and where each side was measured. Empty if none of it was. */
export function report(suite: Suite, results: SuiteResults, ourName = 'Rookery'): string {
  const scenarios = suite.scenarios.filter(({ name }) => results[name]);
  if (scenarios.length === 0) return '';
  const rows = scenarios.flatMap(({ name, title, measures }) => {
    const { rookery, peer } = results[name]!;
    return measures.map((measure, i) => {
      const [ours, theirs] = [figureOf(rookery, measure.figure), figureOf(peer, measure.figure)];
      const ratio = ratioOf(measure, ours, theirs);
      const figures = [cell(rookery, ours), cell(peer, theirs), formatRatio(ratio), describeGoal(measure, ours, ratio)];
      return [i === 0 ? title : '', measure.label, ...figures, i === 0 ? describeGenerator([rookery, peer]) : ''];
    });
  });
  const peerName = suite.peer?.name ?? '';
  const notes = [['rookery', ourName] as const, ['peer', peerName] as const].flatMap(([side, sideName]) => {
    const runs = scenarios.flatMap(({ name }) => results[name]![side] ?? []);
    if (runs.length === 0) return sideName ? [`${sideName} was not measured.`] : [];
    const times = runs.map(({ at }) => at.slice(0, 16).replace('T', ' ')).toSorted();
    const machines = [...new Set(runs.map(({ machine }) => machine))].join('; ');
    return [`${sideName}: ${times[0]} to ${times.at(-1)} UTC, on ${machines}.`];
  });
  const header = ['Scenario', 'Measure', ourName, peerName, 'Times better', 'Goal', 'Generator CPU'];
  return [`### ${suite.name}`, markdownTable(header, rows), notes.join('\n')].join('\n\n');
}
