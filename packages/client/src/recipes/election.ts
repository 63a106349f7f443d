import { childPath } from '@rookery/protocol';
import { ignoring } from '../errors.js';
import { getData } from '../operations/reads.js';
import type { Data } from '../operations/writes.js';
import type { Abortable } from '../options.js';
import type { Link } from '../session/link.js';
import type { WatchListener } from '../watches.js';
import { acquire, contenders, type Hold } from './lock.js';
import { childrenIfAny, observe } from './steps.js';

export interface Leader {
  /** What the leader campaigned with. */
  readonly data: Buffer | null;
  readonly token: number;
}

/** A lock whose holder others can see and follow. */
export class Election {
  readonly #link: Link;
  readonly #path: string;

  constructor(link: Link, path: string) {
    this.#link = link;
    this.#path = path;
  }

  /** Resolves when this candidate leads. Release the result to resign. */
  campaign(data: Data = '', { signal }: Abortable = {}): Promise<Hold> {
    return acquire(this.#link, this.#path, { data, signal });
  }

  leader({ signal }: Abortable = {}): Promise<Leader | undefined> {
    return this.#read(undefined, signal);
  }

  /** The present leader, then each new one; undefined while there is none. */
  async *observe({ signal }: Abortable = {}): AsyncGenerator<Leader | undefined> {
    let lastToken: number | undefined = -1;
    for await (const leader of observe(this.#link, this.#path, (watch, stop) => this.#read(watch, stop), signal)) {
      if (leader?.token !== lastToken) yield leader;
      lastToken = leader?.token;
    }
  }

  async #read(watch: WatchListener | undefined, signal: AbortSignal | undefined): Promise<Leader | undefined> {
    const link = this.#link;
    const directory = link.chroot.toServer(this.#path);
    for (;;) {
      const [first] = contenders(await childrenIfAny(link, directory, watch, signal));
      if (first === undefined) return undefined;
      const read = getData(childPath(directory, first), link.settings.identifier !== undefined);
      const node = await link.submit(read, signal).catch(ignoring('NO_NODE'));
      if (node !== undefined) return { data: node.data, token: node.stat.czxid };
    }
  }
}
