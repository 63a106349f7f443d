import { setFlagsFromString } from 'node:v8';

/**
 * The tree lies outside the heap, so V8 sees a small heap with a fast turnover of buffers, and by default runs a full
 * collection several times a second under load. These let it wait longer between them.
 */
export function tuneRuntime(): void {
  setFlagsFromString('--heap-growing-percent=300');
  setFlagsFromString('--semi-space-growth-factor=16');
  // Most writes to a socket then come from a shared slab rather than an allocation of their own.
  Buffer.poolSize = 64 << 10;
}
