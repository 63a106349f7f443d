import { isWithin, parentOf } from '@rookery/protocol';
import { note } from '../failure.js';

/**
 * Warns of sequential nodes whose numbers are ahead of their new parent's counter. That counter is the number of children
 * ever created there, and no request can set it.
 */
export class SequenceCheck {
  readonly #parents: { readonly path: string; children: number; highest: number }[] = [];
  #behind = 0;
  #example = '';

  /** Takes the nodes in the order of a walk, without the root. */
  add(path: string): void {
    this.#leave(path);
    const parentPath = parentOf(path);
    if (this.#parents.at(-1)?.path !== parentPath) this.#parents.push({ path: parentPath, children: 0, highest: -1 });
    const parent = this.#parents.at(-1)!;
    parent.children++;
    const digits = path.slice(-10);
    if (/^\d{10}$/.test(digits)) parent.highest = Math.max(parent.highest, Number(digits));
  }

  finish(): void {
    this.#leave('');
    if (this.#behind === 0) return;
    const where = this.#behind === 1 ? this.#example : `${this.#example} and ${this.#behind - 1} more`;
    note(`under ${where}, new sequential nodes may be numbered below the copied ones, or clash with them`);
  }

  #leave(next: string): void {
    for (let parent; (parent = this.#parents.at(-1)) && !isWithin(next, parent.path); this.#parents.pop()) {
      if (parent.highest >= parent.children && this.#behind++ === 0) this.#example = parent.path;
    }
  }
}
