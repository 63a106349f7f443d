import { isDeepStrictEqual } from 'node:util';
import { childPath } from '@rookery/protocol';
import { createWithParents } from '../create-parents.js';
import { hasCode, ignoring, invalidArgument, RookeryError } from '../errors.js';
import { writeBarrier } from '../operations/control.js';
import { nothing, type Operation } from '../operations/operation.js';
import { exists, getData } from '../operations/reads.js';
import { create, type Data, deleteNode } from '../operations/writes.js';
import type { Abortable } from '../options.js';
import type { Link } from '../session/link.js';
import { submit } from '../session/submit.js';
import { following, Wakeup } from '../signals.js';
import type { WatchListener } from '../watches.js';
import { childrenIfAny, observe, persist, unwatch } from './steps.js';

export interface Member {
  readonly name: string;
  readonly data: Buffer | null;
}

export interface Membership {
  /** Aborts when the entry is no longer kept up: after `leave`, when the client closes, or on an error. */
  readonly signal: AbortSignal;
  leave(): Promise<void>;
}

/** The live members of a group, each an ephemeral node under its path. */
export class Group {
  readonly #link: Link;
  readonly #path: string;

  constructor(link: Link, path: string) {
    this.#link = link;
    this.#path = path;
  }

  /** Adds an entry, and puts it back in each new session. Fails with NODE_EXISTS if the name is taken. */
  async join(name: string, data: Data = '', { signal }: Abortable = {}): Promise<Membership> {
    if (!/^[^/]+$/.test(name)) throw invalidArgument("a member's name must not be empty or have a slash");
    const entry = new Entry(this.#link, childPath(this.#path, name), data);
    await entry.join(signal);
    return entry;
  }

  /** In order of name. */
  members({ signal }: Abortable = {}): Promise<Member[]> {
    return this.#read(undefined, signal);
  }

  /** The members now, and again whenever one joins or leaves. */
  async *observe({ signal }: Abortable = {}): AsyncGenerator<Member[]> {
    let last: Member[] | undefined;
    for await (const members of observe(this.#link, this.#path, (watch, stop) => this.#read(watch, stop), signal)) {
      if (!isDeepStrictEqual(members, last)) yield [...members];
      last = members;
    }
  }

  async #read(watch: WatchListener | undefined, signal: AbortSignal | undefined): Promise<Member[]> {
    const link = this.#link;
    const directory = link.chroot.toServer(this.#path);
    const names = await childrenIfAny(link, directory, watch, signal);
    const members = names.sort().map(async (name) => {
      const read = getData(childPath(directory, name), link.settings.identifier !== undefined);
      const node = await link.submit(read, signal).catch(ignoring('NO_NODE'));
      return node === undefined ? [] : [{ name, data: node.data }];
    });
    return (await Promise.all(members)).flat();
  }
}

class Entry implements Membership {
  readonly #link: Link;
  readonly #path: string;
  readonly #create: Operation<unknown>;
  readonly #stop: AbortController;
  readonly #wakeup = new Wakeup();
  #left: Promise<void> | undefined;

  constructor(link: Link, path: string, data: Data) {
    this.#link = link;
    this.#path = link.chroot.toServer(path);
    this.#create = create(link, path, data, { ephemeral: true });
    this.#stop = following(link.signal);
  }

  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  async join(signal: AbortSignal | undefined): Promise<void> {
    try {
      await createWithParents(this.#link, this.#create, false, signal);
    } catch (error) {
      if (hasCode(error, 'OUTCOME_UNKNOWN')) this.leave().catch(nothing);
      this.#stop.abort(error);
      throw error;
    }
    this.#keepUp().catch((error: unknown) => this.#stop.abort(error));
  }

  leave(): Promise<void> {
    this.#stop.abort(new RookeryError('ABORTED', 'left the group'));
    return (this.#left ??= this.#remove());
  }

  /** While the name is held by another session, such as our own expired one, the watch waits for it to go. */
  async #keepUp(): Promise<void> {
    const link = this.#link;
    const { raise } = this.#wakeup;
    const restore = async () => {
      while (!(await link.submit(exists(this.#path, link.watches.arm(this.#path, raise)), this.signal))) {
        await createWithParents(link, this.#create, false, this.signal).catch(ignoring('NODE_EXISTS'));
      }
    };
    const stopListening = link.onState(raise);
    try {
      for (;;) {
        await persist(this.signal, restore).catch(ignoring('SESSION_EXPIRED', 'CONNECT_FAILED'));
        await this.#wakeup.wait(this.signal);
      }
    } finally {
      stopListening();
      unwatch(link, this.#path, raise);
    }
  }

  async #remove(): Promise<void> {
    const { session } = this.#link;
    const removal = persist(session.signal, async () => {
      // A create of ours may still be on its way.
      await submit(session, writeBarrier());
      const stat = await submit(session, exists(this.#path));
      if (stat?.ephemeralOwner === session.key.id) await submit(session, deleteNode(this.#path));
    });
    await removal.catch(ignoring('NO_NODE', 'SESSION_EXPIRED', 'CONNECT_FAILED', 'CLOSED'));
  }
}
