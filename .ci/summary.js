// Usage: summary.js FOLDER [FAILED_STEP...]. Adds up the vitest reports in FOLDER, which are named after their steps.
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';

const [folder, ...failedSteps] = process.argv.slice(2);
const reports = new Map(
  readdirSync(folder).map((file) => [basename(file, '.json'), JSON.parse(readFileSync(join(folder, file), 'utf8'))]),
);
const total = (key) => [...reports.values()].reduce((sum, report) => sum + report[key], 0);

const passed = total('numPassedTests');
const skipped = total('numPendingTests') + total('numTodoTests');
// A step can fail with no failed test: a lint error, a file that does not load, an unhandled rejection.
const failed = total('numFailedTests') + failedSteps.filter((step) => !reports.get(step)?.numFailedTests).length;

if (failedSteps.length > 0) console.log(`Failed steps: ${failedSteps.join(', ')}`);
console.log(`${passed} passed, ${failed} failed${skipped > 0 ? `, ${skipped} skipped` : ''}`);
process.exitCode = failed > 0 || passed === 0 ? 1 : 0;
