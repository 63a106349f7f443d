import { childPath } from '@rookery/protocol';
import { ABORTABLE, check, DATA, FUNCTION } from '../arguments.js';
import { hasCode, ignoring, RookeryError } from '../errors.js';
import { getData } from '../operations/reads.js';
import type { Data } from '../operations/writes.js';
import type { Abortable } from '../options.js';
import type { Link } from '../session/link.js';
import { following } from '../signals.js';
import type { Hold } from './contender.js';
import { Lock, QUEUEING_OPTIONS, type QueueingOptions } from './lock.js';
import { inOrderOfArrival } from './names.js';
import { childrenIfAny, observe, type Reader, readingOnce } from './reader.js';

export interface Leader {
  /** What the leader campaigned with. */
  readonly data: Buffer | null;
  readonly token: number;
}

/** A lock whose holder others can see and follow. */
export class Election {
  readonly #link: Link;
  readonly #directory: string;
  readonly #lock: Lock;

  constructor(link: Link, path: string) {
    this.#link = link;
    this.#directory = link.chroot.toServer(path);
    this.#lock = new Lock(link, path, 1);
  }

  /** Resolves when this candidate leads. Release the result to resign. */
  async campaign(data: Data = '', options?: QueueingOptions): Promise<Hold> {
    check('data', data, DATA);
    check('options', options, QUEUEING_OPTIONS);
    return this.#lock.acquire({ ...options, data });
  }

  /**
   * Runs `task` whenever this candidate leads, and campaigns again if the leadership is lost. It resolves once `task`
   * returns while it still leads, or the client closes. `signal` stops the campaign, and aborts the task's hold.
   */
  async lead(data: Data, task: (hold: Hold) => unknown, options?: QueueingOptions): Promise<void> {
    check('task', task, FUNCTION);
    for (;;) {
      let hold: Hold;
      try {
        hold = await this.campaign(data, options);
      } catch (error) {
        if (hasCode(error, 'CLOSED')) return;
        if (hasCode(error, 'NO_NODE') || this.#link.isTransient(error)) continue;
        throw error;
      }
      if (await serveTerm(hold, task, options?.signal)) return;
    }
  }

  async leader(options?: Abortable): Promise<Leader | undefined> {
    check('options', options, ABORTABLE);
    return this.#read(readingOnce(this.#link, options?.signal));
  }

  /** The present leader, then each new one; undefined while there is none. */
  async *observe(options?: Abortable): AsyncGenerator<Leader | undefined> {
    check('options', options, ABORTABLE);
    let lastToken: number | undefined = -1;
    for await (const leader of observe(this.#link, options?.signal, (watcher) => this.#read(watcher))) {
      if (leader?.token !== lastToken) yield leader;
      lastToken = leader?.token;
    }
  }

  async #read(reader: Reader): Promise<Leader | undefined> {
    const directory = this.#directory;
    for (;;) {
      const [first] = await inOrderOfArrival(reader, directory, await childrenIfAny(reader, directory));
      if (first === undefined) return undefined;
      const read = getData(childPath(directory, first), this.#link.settings.identifier !== undefined);
      const node = await reader.send(read).catch(ignoring('NO_NODE'));
      if (node !== undefined) return { data: node.data, token: node.stat.czxid };
    }
  }
}

/** Runs the task and resigns. Returns whether the task finished as the leader. */
async function serveTerm(hold: Hold, task: (hold: Hold) => unknown, signal: AbortSignal | undefined): Promise<boolean> {
  const term = following(hold.signal, signal);
  try {
    await task({ ...hold, signal: term.signal });
    return !term.signal.aborted;
  } catch (error) {
    // A task that is stopped may well throw. Any other kind of error is a fault of its own, and must not be hidden.
    const isFromStopping = error instanceof RookeryError || (error as Error | undefined)?.name === 'AbortError';
    if (term.signal.aborted && isFromStopping) return false;
    throw error;
  } finally {
    await hold.release();
  }
}
