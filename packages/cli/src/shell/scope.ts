import type { WatchListener } from '@rookery/client';
import type { Scope } from '../actions.js';

/** What a verb may use of the shell that runs it. */
export interface ShellScope extends Scope {
  /** The lines that have been run, for `history` and `redo`. */
  readonly lines: readonly string[];
  readonly printsEvents: boolean;
  readonly onEvent: WatchListener;
  setPrintsEvents(printsEvents: boolean): void;
  connect(server?: string): Promise<void>;
  execute(line: string): Promise<void>;
  quit(): void;
}
