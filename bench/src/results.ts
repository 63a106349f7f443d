import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { join } from 'node:path';

/** Rookery, or what a suite compares it with. */
export type Side = 'rookery' | 'peer';

/** What one run of a scenario found. A list is the raw material of a figure or a picture. */
export type Figures = Readonly<Record<string, number | readonly number[]>>;

/** One run of one scenario on one side. It has either figures or a failure. */
export interface Run {
  readonly at: string;
  readonly machine: string;
  readonly figures?: Figures;
  readonly failure?: string;
}

/** By scenario. */
export type SuiteResults = Record<string, Partial<Record<Side, Run>>>;

const MACHINE = [
  `${availableParallelism()} cores of ${cpus()[0]?.model}`,
  `${Math.round(totalmem() / 2 ** 30)} GiB`,
  process.platform,
  `Node ${process.versions.node}`,
].join(', ');

/** A JSON file for each suite. A run replaces only the earlier one of its scenario and side. */
export class Results {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  read(suite: string): SuiteResults {
    const path = this.#pathOf(suite);
    return existsSync(path) ? (JSON.parse(readFileSync(path, 'utf8')) as SuiteResults) : {};
  }

  record(suite: string, scenario: string, side: Side, outcome: Pick<Run, 'figures' | 'failure'>): void {
    const results = this.read(suite);
    results[scenario] = {
      ...results[scenario],
      [side]: { at: new Date().toISOString(), machine: MACHINE, ...outcome },
    };
    mkdirSync(this.folder, { recursive: true });
    writeFileSync(this.#pathOf(suite), `${JSON.stringify(results, undefined, 2)}\n`);
  }

  #pathOf(suite: string): string {
    return join(this.folder, `${suite}.json`);
  }
}
