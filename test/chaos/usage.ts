import { readFileSync, statfsSync } from 'node:fs';
import { expect } from 'vitest';
import type { Stage } from './stage.js';

const MIB = 2 ** 20;
const REPORT_ROWS = 10;

/** Each member's memory and disk over time. */
export class Usage {
  readonly #samples: { seconds: number; memory: number[]; disk: number[] }[] = [];

  constructor(readonly stage: Stage) {}

  /** Call it while every member runs. */
  sample(seconds: number) {
    const { ensemble, disks } = this.stage;
    const memory = ensemble.pids.map(
      (pid) => Number(/^VmRSS:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024,
    );
    const disk = [...disks.values()].map((path) => {
      const { blocks, bfree, bsize } = statfsSync(path);
      return ((blocks - bfree) * bsize) / MIB;
    });
    this.#samples.push({ seconds, memory, disk });
  }

  report() {
    return this.#peaks(Math.min(REPORT_ROWS, this.#samples.length))
      .map(({ seconds, memory, disk }) => `until ${seconds} s: RSS ${memory.join(' ')} MiB, disk ${disk.join(' ')} MiB`)
      .join('\n');
  }

  /** The first third is for warming up. Both figures are sawtooths, so their peaks are compared. */
  checkLevel() {
    const [, middle, last] = this.#peaks(3);
    for (const kind of ['memory', 'disk'] as const) {
      expect(Math.max(...last[kind]), `${kind} levels off`).toBeLessThan(Math.max(...middle[kind]) * 1.1 + 16);
    }
  }

  /** The highest figures of each member in each of `count` stretches of the run. */
  #peaks(count: number) {
    const edge = (index: number) => Math.floor((index * this.#samples.length) / count);
    return Array.from({ length: count }, (_, index) => {
      const stretch = this.#samples.slice(edge(index), edge(index + 1));
      const peak = (kind: 'memory' | 'disk') =>
        stretch[0][kind].map((_, member) => Math.round(Math.max(...stretch.map((sample) => sample[kind][member]))));
      return { seconds: Math.round(stretch.at(-1)!.seconds), memory: peak('memory'), disk: peak('disk') };
    });
  }
}
