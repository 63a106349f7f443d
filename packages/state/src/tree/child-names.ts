import { STAT_BYTES, type Writer } from '@rookery/protocol';
import type { Children } from './children.js';
import type { PathIndex } from './path-index.js';
import { NO_NODE, type NodeId } from './rows.js';

const RUN_CHILDREN = 1024;
/** A shorter listing takes under a millisecond to encode, and is not worth its memory. */
export const MIN_KEPT_CHILDREN = 8 * RUN_CHILDREN;

/** Siblings that follow each other. */
interface Run {
  first: NodeId;
  count: number;
  /** Their names as a reply has them. Undefined from a change until the next listing. */
  encoded: Buffer | undefined;
}

/**
 * Writes the names of a node's children. A long listing is kept in runs, so that the next one is a copy, and a create or
 * a delete in between makes it encode only one run again.
 */
export class ChildNames {
  readonly #children: Children;
  readonly #paths: PathIndex;
  readonly #runsByParent = new Map<NodeId, Run[]>();

  constructor(children: Children, paths: PathIndex) {
    this.#children = children;
    this.#paths = paths;
  }

  /** Writes all `count` of them as a vector. */
  writeAll(parent: NodeId, count: number, out: Writer): void {
    const runs = this.#runsByParent.get(parent);
    if (runs !== undefined) this.#writeRuns(parent, runs, out.int(count));
    else if (count >= MIN_KEPT_CHILDREN) this.#runsByParent.set(parent, this.#writeNewRuns(parent, out.int(count)));
    else this.writeSome(parent, this.#children.first(parent), out, Infinity, Infinity);
  }

  /** Writes a vector of names from `first` on, within both limits. Returns the last child written. */
  writeSome(parent: NodeId, first: NodeId, out: Writer, limit: number, maxBytes: number): NodeId {
    const prefixBytes = this.#prefixBytes(parent);
    const countAt = out.reserve(4);
    let count = 0;
    let last = NO_NODE;
    for (let child = first; child !== NO_NODE; child = this.#children.next(parent, child)) {
      this.#paths.writePath((last = child), out, prefixBytes);
      if (++count >= limit || out.length - countAt >= maxBytes) break;
    }
    out.bytes.view.setInt32(countAt, count);
    return last;
  }

  appended(parent: NodeId, child: NodeId): void {
    const runs = this.#runsOf(parent);
    if (runs === undefined) return;
    runs.push({ first: child, count: 1, encoded: undefined });
    joinIfSmall(runs, runs.length - 2);
  }

  /** Call it while `child` is still among the children. */
  willUnlink(parent: NodeId, child: NodeId): void {
    const runs = this.#runsOf(parent);
    if (runs === undefined) return;
    const index = this.#indexOf(runs, child);
    const run = runs[index]!;
    run.encoded = undefined;
    if (run.first === child) run.first = this.#children.next(parent, child);
    if (--run.count === 0) runs.splice(index, 1);
    else joinIfSmall(runs, index);
    joinIfSmall(runs, index - 1);
    if (runs.length * RUN_CHILDREN <= MIN_KEPT_CHILDREN / 2) this.#runsByParent.delete(parent);
  }

  #runsOf(parent: NodeId): Run[] | undefined {
    return this.#runsByParent.size === 0 ? undefined : this.#runsByParent.get(parent);
  }

  /** The last run that starts at or before `child`. */
  #indexOf(runs: readonly Run[], child: NodeId): number {
    let low = 0;
    for (let high = runs.length - 1; low < high;) {
      const middle = (low + high + 1) >> 1;
      if (this.#children.compareNodes(runs[middle]!.first, child) <= 0) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  #writeNewRuns(parent: NodeId, out: Writer): Run[] {
    const runs: Run[] = [];
    for (let first = this.#children.first(parent); first !== NO_NODE;) {
      const run: Run = { first, count: RUN_CHILDREN, encoded: undefined };
      runs.push(run);
      first = this.#encode(parent, run, out);
    }
    return runs;
  }

  #writeRuns(parent: NodeId, runs: readonly Run[], out: Writer): void {
    // Making room once, and for a Stat too, saves copying the reply each time that its buffer doubles.
    out.truncate(out.reserve(runs.reduce((bytes, { encoded }) => bytes + (encoded?.length ?? 0), STAT_BYTES)));
    for (const run of runs) {
      if (run.encoded === undefined) this.#encode(parent, run, out);
      else out.raw(run.encoded);
    }
  }

  /** Writes a run, which ends early at the last child, and keeps a copy. Returns the child after it. */
  #encode(parent: NodeId, run: Run, out: Writer): NodeId {
    const prefixBytes = this.#prefixBytes(parent);
    const start = out.length;
    let child = run.first;
    let count = 0;
    for (; count < run.count && child !== NO_NODE; count++, child = this.#children.next(parent, child)) {
      this.#paths.writePath(child, out, prefixBytes);
    }
    run.count = count;
    run.encoded = Buffer.allocUnsafeSlow(out.length - start);
    out.bytes.buffer.copy(run.encoded, 0, start, out.length);
    return child;
  }

  #prefixBytes(parent: NodeId): number {
    const parentBytes = this.#paths.lengthBytes(parent);
    return parentBytes === 1 ? 1 : parentBytes + 1;
  }
}

/** Joins the run at `index` with the next if they fit in one, so that deletes do not leave many tiny runs. */
function joinIfSmall(runs: Run[], index: number): void {
  if (index < 0 || index + 1 >= runs.length) return;
  const run = runs[index]!;
  const count = run.count + runs[index + 1]!.count;
  if (count > RUN_CHILDREN) return;
  run.count = count;
  run.encoded = undefined;
  runs.splice(index + 1, 1);
}
