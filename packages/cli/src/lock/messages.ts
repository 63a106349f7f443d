// What `rookery lock` and its guard tell each other.

export type Order =
  /** The command may run until `untilMs` on the monotonic clock. To stop, it has `graceMs` after SIGTERM. */
  | { readonly type: 'lease'; readonly untilMs: number; readonly graceMs: number }
  | { readonly type: 'signal'; readonly name: NodeJS.Signals }
  | { readonly type: 'stop' };

export type Report =
  | { readonly type: 'started'; readonly pid: number }
  | { readonly type: 'failed'; readonly code: string | undefined }
  | { readonly type: 'exited'; readonly exitCode: number }
  | { readonly type: 'stopped' };

export const FORWARDED_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

/** Unlike `performance.now`, this reads the same in every process of a machine. */
export const monotonicMs = (): number => Number(process.hrtime.bigint() / 1_000_000n);
