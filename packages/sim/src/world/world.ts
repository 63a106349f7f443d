import { Environment } from './environment.js';
import type { MemberObserver, SimMember } from './member.js';
import type { ProcessObserver } from './process.js';

/** Watches a run from outside the core. It may set timers, but changes nothing at once. */
export interface Observer extends ProcessObserver, MemberObserver {}

/** The environment of one run, with the members in it and those who watch them. */
export class World extends Environment {
  readonly members: SimMember[] = [];
  readonly observers: Observer[] = [];
}
