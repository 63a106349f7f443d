/** Answers getData with `Capabilities` as JSON on Rookery, and NoNode on ZooKeeper. It is never listed as a child. */
export const CAPABILITIES_PATH = '/zookeeper/rookery';

export interface Capabilities {
  readonly extensions: readonly ('once' | 'changes' | 'childrenPage' | 'deleteRecursive' | 'raiseVersion')[];
  /** The highest id that the asking session has used in a Once request, or 0. */
  readonly lastRequestId: number;
  /** The largest request frame that this member takes. */
  readonly maxFrameBytes: number;
}

/** How many unacknowledged outcomes the ensemble remembers for one session. */
export const MAX_REMEMBERED_OUTCOMES = 4096;

export const BackupStatus = { NotYet: 0, Chunk: 1, End: 2 } as const;
