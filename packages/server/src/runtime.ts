import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/**
 * The tree lies outside the heap, so V8 sees a small heap with a fast turnover of buffers, and by default runs a full
 * collection several times a second under load. These let it wait longer between them.
 */
export function tuneMemory(): void {
  setFlagsFromString('--heap-growing-percent=300');
  setFlagsFromString('--semi-space-growth-factor=16');
  // A third of the young generation's pages then stay untouched.
  setFlagsFromString('--minor-gc-task-trigger=60');
  // Most writes to a socket then come from a shared slab rather than an allocation of their own.
  Buffer.poolSize = 64 << 10;
}

/**
 * Node 20 has no middle tier of compiler, and would leave a member slow for its first ten thousand commits.
 * Call it after the start, whose code is not worth compiling.
 */
export function compileSooner(): void {
  if (process.versions.node.startsWith('20.')) setFlagsFromString('--interrupt-budget=4000');
}

/** V8 would free a dropped tree only some time later, by when the next one has grown beside it. */
export function collectGarbageSoon(): void {
  setFlagsFromString('--expose-gc');
  // Not at once: the caller's stack may still refer to the tree.
  setImmediate(runInNewContext('gc') as () => void);
}
