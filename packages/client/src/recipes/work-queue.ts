import { childPath } from '@rookery/protocol';
import { ABORTABLE, check, DATA } from '../arguments.js';
import { hasCode, ignoring } from '../errors.js';
import { nothing } from '../operations/operation.js';
import { exists, getChildren, getChildrenAndStat, getData } from '../operations/reads.js';
import type { Data } from '../operations/writes.js';
import type { Abortable } from '../options.js';
import type { Link } from '../session/link.js';
import { Contender, type Hold } from './contender.js';
import { awaitTurn } from './lock.js';
import { LABELS } from './names.js';
import { type Reader, readingOnce } from './reader.js';
import { ensure, writeOnce } from './writes.js';

/** An item that one worker has claimed. Releasing it, or disposing of it, puts it back unless it is complete. */
export interface Job extends Hold {
  /** The item's name, which is the same for each worker that is given it. */
  readonly id: string;
  readonly data: Buffer | null;
  /** Removes the item for good. Fails if the claim has been lost. */
  complete(this: void): Promise<void>;
}

const ITEM = 'item-';
const sequenceOf = (id: string): number => Number(id.slice(ITEM.length));

/**
 * Items that are each given to one worker at a time, oldest first. An item stays under `items` until it is complete. A
 * claim on it is an ephemeral node under `claims`. Idle workers stand in line under `workers`, and only the first watches.
 */
export class WorkQueue {
  readonly #link: Link;
  readonly #path: string;
  readonly #items: string;
  readonly #claims: string;
  /** The items of the last listing, newest first, less those found gone. It spares each take a listing of the backlog. */
  #backlog: string[] = [];

  constructor(link: Link, path: string) {
    link.chroot.toServer(path);
    this.#link = link;
    this.#path = path;
    this.#items = childPath(path, 'items');
    this.#claims = childPath(path, 'claims');
  }

  /** Adds an item, exactly once. */
  async put(data: Data, options?: Abortable): Promise<void> {
    check('data', data, DATA);
    check('options', options, ABORTABLE);
    const link = this.#link;
    const item = { type: 'create', path: childPath(this.#items, ITEM), data, sequential: true } as const;
    for (;;) {
      try {
        return await writeOnce(link, link.session, this.#path, [item], options?.signal);
      } catch (error) {
        if (!hasCode(error, 'NO_NODE')) throw error;
        await ensure(link, this.#items, '', options?.signal);
      }
    }
  }

  /** How many items are not complete, claimed or not. */
  async size(options?: Abortable): Promise<number> {
    check('options', options, ABORTABLE);
    const stat = await this.#link.submit(exists(this.#link.chroot.toServer(this.#items)), options?.signal);
    return stat?.numChildren ?? 0;
  }

  /** Waits for an item and claims it. `signal` only stops the wait. */
  async take(options?: Abortable): Promise<Job> {
    check('options', options, ABORTABLE);
    const link = this.#link;
    const signal = options?.signal;
    const job = await this.#claimNext(readingOnce(link, signal), signal).catch(ignoring('CONNECTION_LOSS'));
    if (typeof job === 'object') return job;

    const place = { path: childPath(this.#path, 'workers'), label: LABELS['curator-mutex'].exclusive };
    return Contender.run(link, place, signal, async (contender) => {
      await awaitTurn(contender, 1);
      for (;;) {
        const job = await this.#claimNext(contender.watcher, signal);
        if (job === 'none') await contender.watcher.changed();
        else if (job !== 'contested') {
          contender.release().catch(nothing);
          return job;
        }
      }
    });
  }

  async #claimNext(reader: Reader, signal: AbortSignal | undefined): Promise<Job | 'none' | 'contested'> {
    const link = this.#link;
    const claims = link.chroot.toServer(this.#claims);
    try {
      const { children, stat } = await reader.send(getChildrenAndStat(claims, reader.arm(claims)));
      const id = await this.#oldest(reader, new Set(children.map((claim) => claim.slice(claim.indexOf(ITEM)))));
      return id === undefined ? 'none' : await this.#claim(id, stat.version, signal);
    } catch (error) {
      if (!hasCode(error, 'NO_NODE', 'BAD_VERSION')) throw error;
      if (error.path === this.#claims && error.code === 'NO_NODE') await ensure(link, this.#claims, '', signal);
      if (error.path === this.#items) await ensure(link, this.#items, '', signal);
      return 'contested';
    }
  }

  /** The oldest item that is not claimed. If there is none, `reader` is left watching for new ones. */
  async #oldest(reader: Reader, claimed: ReadonlySet<string>): Promise<string | undefined> {
    const items = this.#link.chroot.toServer(this.#items);
    const backlog = this.#backlog;
    // Since our last take, each busy worker has completed about one item and claimed another.
    for (let count = 2 * (claimed.size + 1); ; count *= 2) {
      const free = backlog.slice(-count).filter((id) => !claimed.has(id));
      if (free.length === 0 && count >= backlog.length) break;
      const stats = await Promise.all(free.map((id) => reader.send(exists(childPath(items, id)))));
      const gone = new Set(free.filter((_, i) => stats[i] === undefined));
      for (const id of backlog.splice(-count)) if (!gone.has(id)) backlog.push(id);
      const oldest = free.findLast((id) => !gone.has(id));
      if (oldest !== undefined) return oldest;
    }
    const names = await reader.send(getChildren(items, reader.arm(items)));
    // The difference as a 32-bit number keeps the order when the server's counter wraps.
    this.#backlog = names.filter((name) => name.startsWith(ITEM)).sort((a, b) => (sequenceOf(b) - sequenceOf(a)) | 0);
    return this.#backlog.findLast((id) => !claimed.has(id));
  }

  /** Each claim raises the version of `claims`, so it fails if there has been another since they were listed. */
  #claim(id: string, version: number, signal: AbortSignal | undefined): Promise<Job> {
    const link = this.#link;
    const item = childPath(this.#items, id);
    const conditions = [
      { type: 'set', path: this.#claims, data: '', version },
      { type: 'check', path: item },
    ] as const;
    return Contender.run(link, { path: this.#claims, label: `-${id}`, conditions }, signal, async (contender) => {
      const { data } = await contender.watcher.send(getData(link.chroot.toServer(item), false));
      const hold = await contender.hold();
      const removal = [hold.path, item].map((path) => ({ type: 'delete', path }) as const);
      const remove = () => writeOnce(link, contender.session, this.#path, removal, undefined);
      let completed: Promise<void> | undefined;
      return { ...hold, id, data, complete: () => (completed ??= contender.releaseBy(remove)) };
    });
  }
}
