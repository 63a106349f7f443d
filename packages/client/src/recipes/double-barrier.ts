import { randomUUID } from 'node:crypto';
import { childPath } from '@rookery/protocol';
import { ABORTABLE, check, integer } from '../arguments.js';
import { ignoring } from '../errors.js';
import { multi } from '../operations/multi.js';
import { nothing } from '../operations/operation.js';
import { getChildren, getData } from '../operations/reads.js';
import type { Abortable } from '../options.js';
import type { Link } from '../session/link.js';
import { Contender } from './contender.js';
import { LABELS } from './names.js';
import { type Reader, type Watcher, watching } from './reader.js';
import { unmarked } from './writes.js';

/** One participant, between entering and leaving. Disposing of it leaves. */
export interface Participation extends AsyncDisposable {
  /** Aborts when the others may no longer wait for this participant, and on leaving. */
  readonly signal: AbortSignal;
  /** Resolves when each of its party has called this, or has died. */
  leave(this: void, options?: Abortable): Promise<void>;
}

/** A party is admitted by one multi, which must fit in a request. */
const SIZE = integer(1, 1000);

/**
 * Lets participants start together and finish together. Each has a node, which is empty while it waits. Whoever finds
 * enough of them waiting writes a new party's name into all their nodes at once, so the path can be used again and again.
 */
export class DoubleBarrier {
  readonly #link: Link;
  readonly #path: string;
  readonly #size: number;

  constructor(link: Link, path: string, size: number) {
    link.chroot.toServer(path);
    check('size', size, SIZE);
    this.#link = link;
    this.#path = path;
    this.#size = size;
  }

  /** Resolves when enough have entered. Any more wait for the next party. `signal` only stops the wait. */
  async enter(options?: Abortable): Promise<Participation> {
    check('options', options, ABORTABLE);
    const entry = { path: this.#path, label: LABELS['curator-mutex'].exclusive, data: null };
    return Contender.run(this.#link, entry, options?.signal, async (contender) => {
      await this.#admitParties(contender);
      const { watcher, node } = contender;
      let party: string;
      while (!(party = await partyOf(watcher, node, true))) await watcher.changed();
      const { signal } = await contender.hold();
      let left: Promise<void> | undefined;
      const leave = async (options?: Abortable) => {
        check('options', options, ABORTABLE);
        return (left ??= this.#leave(contender, party, options?.signal));
      };
      return { signal, leave, [Symbol.asyncDispose]: () => (left === undefined ? leave() : contender.release()) };
    });
  }

  /** Each counts only itself and those ahead of it, so of many who arrive together only the last has work to do. */
  async #admitParties(contender: Contender): Promise<void> {
    const { watcher, node } = contender;
    for (;;) {
      const nodes = [...(await contender.queue()).ahead, node];
      const waiting = nodes.length < this.#size ? [] : await inParty(watcher, nodes, '');
      if (waiting.length < this.#size) return;
      const data = randomUUID();
      const paths = waiting.slice(0, this.#size).map((each) => this.#link.chroot.toClient(each));
      const admission = paths.map((path) => ({ type: 'set', path, data, version: 0 }) as const);
      await watcher.send(multi(unmarked(this.#link), admission)).catch(ignoring('BAD_VERSION', 'NO_NODE'));
    }
  }

  async #leave(contender: Contender, party: string, signal: AbortSignal | undefined): Promise<void> {
    contender.end();
    try {
      await watching(this.#link, contender.session, signal, (watcher) => awaitParty(watcher, contender, party));
    } catch (error) {
      contender.release().catch(nothing);
      throw error;
    }
    await contender.release();
  }
}

/** Empty for a participant that is still waiting. */
async function partyOf(reader: Reader, node: string, watch = false): Promise<string> {
  return (await reader.send(getData(node, false, watch ? reader.arm(node) : undefined))).data?.toString() ?? '';
}

async function inParty(reader: Reader, nodes: readonly string[], party: string): Promise<string[]> {
  const parties = await Promise.all(nodes.map((node) => partyOf(reader, node).catch(ignoring('NO_NODE'))));
  return nodes.filter((_, i) => parties[i] === party);
}

/** The first by name keeps its node until the rest have gone, and they watch only that node, so each wakes once. */
async function awaitParty(watcher: Watcher, contender: Contender, party: string): Promise<void> {
  const { directory, node } = contender;
  const list = async () => {
    const names = (await watcher.send(getChildren(directory)).catch(ignoring('NO_NODE'))) ?? [];
    return names.sort().map((name) => childPath(directory, name));
  };
  const members = new Set(await inParty(watcher, await list(), party));
  for (let present = [...members]; present.some((each) => each !== node);) {
    const isFirst = present[0] === node;
    if (!isFirst) await contender.release();
    await watcher.outlast(present.at(isFirst ? -1 : 0)!);
    present = (await list()).filter((each) => members.has(each));
  }
}
