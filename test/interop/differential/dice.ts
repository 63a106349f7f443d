import { createHash } from 'node:crypto';

/** Random choices that one seed repeats exactly. */
export class Dice {
  readonly #seed;
  #rolls = 0;

  constructor(seed: number) {
    this.#seed = seed;
  }

  below(end: number) {
    return createHash('sha256').update(`${this.#seed} ${this.#rolls++}`).digest().readUInt32BE() % end;
  }

  oneIn(odds: number) {
    return this.below(odds) === 0;
  }

  pick<T>(items: readonly T[]) {
    return items[this.below(items.length)]!;
  }

  weighted<T>(choices: readonly [weight: number, make: () => T][]) {
    return this.pick(choices.flatMap(([weight, make]) => Array<() => T>(weight).fill(make)))();
  }

  /** From none to `most` items. */
  some<T>(most: number, make: () => T) {
    return Array.from({ length: this.below(most + 1) }, make);
  }
}
