import type { LogStore } from '@rookery/consensus';
import { Histogram } from './histogram.js';

const LOOP_SAMPLE_MS = 50;

/**
 * The durations that must be recorded as they happen. None is recorded for each request. Every other metric is read at
 * the scrape.
 */
export class Meters {
  readonly commit = new Histogram();
  readonly fsync = new Histogram();
  readonly loopDelay = new Histogram();

  /** `log`, with its writes timed. */
  timed(log: LogStore): LogStore {
    return {
      get floorZxid() {
        return log.floorZxid;
      },
      get roomBytes() {
        return log.roomBytes;
      },
      read: log.read.bind(log),
      saveBallot: log.saveBallot.bind(log),
      write: (entries, done, mayOverlap) => {
        const startedAt = performance.now();
        log.write(
          entries,
          () => {
            this.fsync.observe(performance.now() - startedAt);
            done();
          },
          mayOverlap,
        );
      },
    };
  }

  sampleLoopDelay(): void {
    let sampledAt = performance.now();
    setInterval(() => {
      const now = performance.now();
      this.loopDelay.observe(Math.max(0, now - sampledAt - LOOP_SAMPLE_MS));
      sampledAt = now;
    }, LOOP_SAMPLE_MS).unref();
  }
}
