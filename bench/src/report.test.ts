import { tempFolder } from '@rookery/harness';
import { expect, onTestFinished, test } from 'vitest';
import { report } from './report.js';
import { Results } from './results.js';
import { plan } from './runner.js';
import { select } from './selection.js';
import { APACHE, higher, lower, none } from './suite.js';
import { SUITES } from './suites/index.js';

const measures = [higher('rate', 'rate', 4), lower('p99', 'p99', 2), none('lost', 'lost')];
const scenario = (name) => ({ name, title: name, measures });
const SUITE = { name: 'suite', peer: APACHE, scenarios: [scenario('a'), scenario('b')] };

function newResults() {
  const folder = tempFolder();
  onTestFinished(() => folder.remove());
  return new Results(folder.path);
}

const rowsOf = (results, suite = SUITE) =>
  report(suite, results.read('suite'))
    .split('\n')
    .filter((line) => line.startsWith('|'))
    .slice(2)
    .map((line) =>
      line
        .split('|')
        .map((cell) => cell.trim())
        .filter(Boolean),
    );

test('ratios follow the better direction, and a near miss is not rounded up to the goal', () => {
  const results = newResults();
  results.record('suite', 'a', 'rookery', { figures: { rate: 3999, p99: 5, lost: 1 } });
  results.record('suite', 'a', 'peer', { figures: { rate: 1000, p99: 10, lost: 0 } });
  expect(rowsOf(results)).toEqual([
    ['a', 'rate', '3,999', '1,000', '3.99x', '4x: MISSED'],
    ['p99', '5', '10', '2.00x', '2x: met'],
    ['lost', '1', '0', 'none: MISSED'],
  ]);
});

test('a run replaces only its own scenario and side, even when it failed', () => {
  const results = newResults();
  for (const name of ['a', 'b']) {
    results.record('suite', name, 'rookery', { figures: { rate: 50 } });
    results.record('suite', name, 'peer', { figures: { rate: 10 } });
  }
  results.record('suite', 'a', 'rookery', { failure: 'a wrong reply' });
  expect(rowsOf(results).filter((row) => row[1] === 'rate')).toEqual([
    ['a', 'rate', 'failed', '10', '4x'],
    ['b', 'rate', '50', '10', '5.00x', '4x: met'],
  ]);
});

test('grouped measures share a row, which names any goal that was missed', () => {
  const results = newResults();
  results.record('suite', 'a', 'rookery', { figures: { rate: 50, p99: 1, lost: 3 } });
  results.record('suite', 'a', 'peer', { figures: { rate: 10, p99: 2, lost: 0 } });
  const grouped = { ...scenario('a'), measures: measures.map((measure) => ({ ...measure, group: 'bare' })) };
  expect(rowsOf(results, { ...SUITE, scenarios: [grouped] })).toEqual([
    ['a', 'bare', 'Rookery', '50', '1', '3', '5.00x', '4x: met; no lost: MISSED'],
    ['Apache', '10', '2', '0'],
  ]);
});

test('a table without the peer says so', () => {
  const results = newResults();
  results.record('suite', 'a', 'rookery', { figures: { rate: 50 } });
  expect(report(SUITE, results.read('suite'))).toContain('Apache was not measured.');
});

test('scenarios are chosen by name, and those that can share an ensemble run together', () => {
  const suites = select(SUITES, ['table/read', 'table/million', 'wide/multi', 'soak']);
  expect(plan(suites, ['rookery', 'peer']).map(({ scenario, server }) => `${scenario.name} ${server}`)).toEqual([
    'read rookery',
    'multi rookery',
    'read apache',
    'multi apache',
    'million rookery',
    'million apache',
    'saturate rookery',
  ]);
  expect(() => select(SUITES, ['table/raed'])).toThrow('there is no suite or scenario "table/raed"');
});
