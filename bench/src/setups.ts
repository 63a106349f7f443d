import type { EnsembleOptions, Member, ServerKind } from '@rookery/harness';
import type { Endpoint } from './load/session.js';

/** How to start an ensemble. Scenarios with the same setup share one, unless it is `singleUse`. */
export interface Setup {
  options(kind: ServerKind): EnsembleOptions | Promise<EnsembleOptions>;
  /** Whether it is put under load before anything is measured. */
  readonly warmed?: boolean;
  readonly singleUse?: boolean;
  /** Where the load goes, if not to the plain client port. */
  endpoint?(member: Member): Endpoint;
}

/** On few cores, Apache is faster when requests are not handed from thread to thread. */
export const APACHE_NO_WORKERS = [
  '-Dzookeeper.commitProcessor.numWorkerThreads=0',
  '-Dzookeeper.nio.numWorkerThreads=0',
];
/** Apache's fastest flags that keep its durability. */
export const APACHE_FASTEST = [...APACHE_NO_WORKERS, '-XX:+UseParallelGC', '-Dzookeeper.snapCount=1000000'];
/** Apache lists a closing session's ephemerals in one txn, and its followers refuse one that is past this limit. */
const APACHE_LARGE_TXNS = '-Djute.maxbuffer=16777216';

/** Rookery always runs on its defaults. */
export const withApacheFlags =
  (size: number, flags: readonly string[]) =>
  (kind: ServerKind): EnsembleOptions => ({ size, jvmFlags: kind === 'apache' ? flags : [] });

export const THREE_WARMED: Setup = {
  options: withApacheFlags(3, [...APACHE_FASTEST, APACHE_LARGE_TXNS]),
  warmed: true,
};
