/** Totals since a member started, as they stood at `uptimeMs`. */
export interface Counters {
  readonly uptimeMs: number;
  readonly requests: number;
  readonly commits: number;
  readonly commitSumMs: number;
}

/** For an unreachable member, only `id`, `address` and `role` are set. */
export interface MemberView {
  readonly id: number;
  readonly address: string;
  readonly role: string;
  readonly page?: string;
  readonly zxid?: string;
  readonly lag?: number;
  readonly connections?: number;
  readonly counters?: Counters;
}

/** The ensemble as member `self` sees it: the body of /status.json. */
export interface Overview {
  readonly version: string;
  readonly self: number;
  readonly leaderId?: number;
  readonly epoch: number;
  readonly sessions: number;
  readonly nodes: number;
  readonly members: readonly MemberView[];
}
