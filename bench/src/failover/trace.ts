import type { Fault } from './faults.js';

export const TRACE_BINS = 100;

/** The span around a fault that the picture shows. A quarter of it comes before the fault. */
export interface TraceWindow {
  readonly beforeMs: number;
  readonly afterMs: number;
  readonly binMs: number;
}

export function traceWindow({ pictureMs }: Fault): TraceWindow | undefined {
  if (pictureMs === undefined) return undefined;
  const beforeMs = pictureMs / 3;
  return { beforeMs, afterMs: pictureMs, binMs: (beforeMs + pictureMs) / TRACE_BINS };
}
