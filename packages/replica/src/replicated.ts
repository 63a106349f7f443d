import type { State } from '@rookery/state';

/** A member's copy of the replicated state. Read `state` anew for each use: a leader's snapshot replaces the object. */
export interface Replicated {
  readonly state: State;
}
