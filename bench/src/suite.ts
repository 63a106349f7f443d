import type { Ensemble, ServerKind } from '@rookery/harness';
import type { Target } from './load/load.js';
import type { Figures, Side, SuiteResults } from './results.js';
import type { Setup } from './setups.js';
import type { Place } from './znodes.js';

/** A figure that the table shows. */
export interface Measure {
  /** Its key in `Figures`. */
  readonly figure: string;
  readonly label: string;
  /** Measures of one group share a row of the table, with a column for each. */
  readonly group?: string;
  /** Left out for a count that has no ratio. */
  readonly better?: 'higher' | 'lower';
  /** How many times better than the peer Rookery should be, or bounds on its own figure. */
  readonly goal?: { readonly times: number } | { readonly atLeast: number } | { readonly atMost: number };
}

export interface Context extends Target, Place {
  readonly side: Side;
  /** Shrinks every size and duration, to try the tools out. */
  readonly quick: boolean;
  /** How often to repeat a fault. */
  readonly rounds: number;
  /** Only for a scenario that says `ownServers`. */
  readonly ensemble: Ensemble;
  progress(text: string): void;
}

export interface Scenario {
  readonly name: string;
  readonly title: string;
  readonly setup: Setup;
  /** It signals or inspects the processes, or could harm an ensemble that others use. */
  readonly ownServers?: boolean;
  /** It runs on Rookery only, because the other side has no such feature. */
  readonly alone?: boolean;
  /** It is given up once it has reported no progress for this long. Two minutes by default. */
  readonly limitMs?: number;
  readonly measures: readonly Measure[];
  run(context: Context): Promise<Figures>;
}

export interface Suite {
  readonly name: string;
  /** The name of the other side, and the server that it runs on. */
  readonly peer?: { readonly name: string; readonly server: ServerKind };
  readonly scenarios: readonly Scenario[];
  /** Its results as an SVG. */
  readonly draw?: (results: SuiteResults) => string;
}

export const APACHE = { name: 'Apache', server: 'apache' } as const;

const measure =
  (better: Measure['better']) =>
  (figure: string, label: string, times?: number): Measure => ({
    figure,
    label,
    better,
    goal: times === undefined ? undefined : { times },
  });

export const higher = measure('higher');
export const lower = measure('lower');
export const none = (figure: string, label: string): Measure => ({ figure, label, goal: { atMost: 0 } });
