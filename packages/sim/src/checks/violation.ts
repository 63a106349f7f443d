import { show } from '../world/environment.js';

export type Checker =
  | 'agreement'
  | 'durability'
  | 'election'
  | 'host contract'
  | 'model'
  | 'exactly once'
  | 'real time'
  | 'session order'
  | 'expiry'
  | 'lease'
  | 'ephemerals'
  | 'watches'
  | 'feed'
  | 'client'
  | 'read-only'
  | 'failover'
  | 'versions'
  | 'progress'
  | 'determinism';

/** A promise that a run saw broken. */
export class Violation extends Error {
  override readonly name = 'Violation';
  readonly checker: Checker;

  constructor(checker: Checker, claim: string, detail?: unknown) {
    super(`${checker}: it is not so that ${claim} ${show(detail)}`.trimEnd());
    this.checker = checker;
  }
}

export function check(holds: unknown, checker: Checker, claim: string, detail?: unknown): asserts holds {
  if (!holds) throw new Violation(checker, claim, detail);
}
