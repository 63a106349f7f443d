import { randomUUID } from 'node:crypto';
import { childPath, nameOf } from '@rookery/protocol';
import { createWithParents } from '../create-parents.js';
import { appendMetaData } from '../envelope.js';
import { hasCode, ignoring, retraced, RookeryError } from '../errors.js';
import { writeBarrier } from '../operations/control.js';
import { multi, type MultiOp } from '../operations/multi.js';
import { nothing } from '../operations/operation.js';
import { getChildren, getData } from '../operations/reads.js';
import { create, type Data, deleteNode, setData } from '../operations/writes.js';
import type { Link } from '../session/link.js';
import { afterInBackground } from '../session/node-host.js';
import type { Session } from '../session/session.js';
import { submit } from '../session/submit.js';
import { abortError, following, onAbort } from '../signals.js';
import { batonOf, inOrderOfArrival } from './names.js';
import { insist, Watcher } from './reader.js';
import { unmarked } from './writes.js';

/** A lock or a permit that is held, a leadership, or a claim on a job. Disposing of it releases it. */
export interface Hold extends AsyncDisposable {
  /** Greater than that of every earlier holder that it excludes. Have the guarded resource refuse a lower one. */
  readonly token: number;
  /** Aborts when the hold may be lost, before anyone else can be granted it by expiry, and on release. */
  readonly signal: AbortSignal;
  /** The holder's node. No other hold ever has this path, so a `check` of it fences a multi. */
  readonly path: string;
  /** Resolves once the node is deleted or the session is over. It may be called again. */
  release(this: void): Promise<void>;
}

/** The node that a contender makes. */
export interface Entry {
  /** Its parent, as the application names it. */
  readonly path: string;
  /** What follows the unique part of its name. */
  readonly label: string;
  readonly data?: Data;
  /** Whether a missing parent is made as a container. */
  readonly container?: boolean;
  /** It is made in one multi with these. Then it needs no place in a queue, and its name has no number. */
  readonly conditions?: readonly MultiOp[];
}

/** An ephemeral node that stands for one caller. It belongs to one session, and never carries over into the next. */
export class Contender {
  readonly session: Session;
  /** The server's path of the parent. */
  readonly directory: string;
  /** For the wait. It stops when the caller gives up, the node is deleted or the session ends. */
  readonly watcher: Watcher;
  readonly #link: Link;
  readonly #entry: Entry;
  readonly #data: Data;
  /** Unique, so that the node can be found if the reply to its creation is lost. */
  readonly #prefix: string;
  readonly #stop: AbortController;
  readonly #ownWatcher: Watcher;
  #node: string | undefined;
  #mayHaveNode = false;
  /** The latest read of the node, which gives its czxid. */
  #checked: Promise<number> | undefined;
  /** The children, as read right behind the create to save a round trip. */
  #firstListing: Promise<string[] | undefined> | undefined;
  #passesBaton = false;
  #left: Promise<void> | undefined;

  /** Makes the node and runs `wait`, which `signal` stops. If that fails, the node is deleted. */
  static async run<T>(
    link: Link,
    entry: Entry,
    signal: AbortSignal | undefined,
    wait: (contender: Contender) => Promise<T>,
  ): Promise<T> {
    const contender = new Contender(link, entry);
    const stop = contender.#stop;
    const stopListening = onAbort(signal, () => signal && stop.abort(abortError(signal)));
    try {
      await contender.#enter();
      return await wait(contender);
    } catch (error) {
      stop.abort(error);
      // Not awaited: an abort must not wait for a connection.
      contender.release().catch(nothing);
      throw retraced(stop.signal.reason);
    } finally {
      stopListening();
      contender.watcher.close();
    }
  }

  private constructor(link: Link, entry: Entry) {
    const { identifier } = link.settings;
    const { data = '' } = entry;
    this.#link = link;
    this.#entry = entry;
    this.session = link.session;
    this.directory = link.chroot.toServer(entry.path);
    this.#data = identifier === undefined || data === null ? data : appendMetaData(identifier, Buffer.from(data));
    this.#prefix = randomUUID() + entry.label;
    this.#stop = following(this.session.signal);
    this.watcher = new Watcher(link, this.session, this.#stop.signal);
    this.#ownWatcher = new Watcher(link, this.session, this.#stop.signal, ({ type }) => {
      if (this.#stop.signal.aborted) return;
      if (type === 'deleted') this.#stop.abort(this.#deleted());
      else void this.#check();
    });
  }

  /** The server's path of the node. */
  get node(): string {
    return this.#node!;
  }

  /** The server's paths of the other contenders, in order of arrival. `watch` is for the next change to the queue. */
  async queue(watch = false): Promise<{ ahead: string[]; isLast: boolean }> {
    const { directory, watcher } = this;
    const name = nameOf(this.node);
    let children = watch ? undefined : await this.#firstListing;
    this.#firstListing = undefined;
    if (!children?.includes(name))
      children = await watcher.send(getChildren(directory, watch ? watcher.arm(directory) : undefined));
    const names = await inOrderOfArrival(watcher, directory, children);
    const place = names.indexOf(name);
    if (place < 0) throw this.#deleted();
    return {
      ahead: names.slice(0, place).map((each) => childPath(directory, each)),
      isLast: place === names.length - 1,
    };
  }

  /** Wakes whoever watches the node. */
  async touch(): Promise<void> {
    await this.watcher.send(setData(unmarked(this.#link), this.node, this.#data));
  }

  /** Has the release show the next in line that nobody was ahead of this node. Call it only when that is so. */
  passBatonOnRelease(): void {
    this.#passesBaton = true;
  }

  /** Grants the hold, once the node is known to exist and the lease shows that the session is not in doubt. */
  async hold(): Promise<Hold> {
    const { session } = this;
    const stop = this.#stop;
    const token = await this.#checked!;
    // While a connection is being restored, the event of our node's deletion may still be on its way.
    while (session.address === undefined || session.assurance?.aborted) await this.#check();
    stop.signal.throwIfAborted();

    const release = () => this.release();
    const { assurance } = session;
    const stopListening = onAbort(assurance, () => {
      stop.abort(assurance?.reason);
      // The session may yet recover, and then nothing else would delete the node. The holder has a third of the timeout
      // to stop, as it would have had before an expiry, and then the hold is released.
      afterInBackground(session.timeoutMs / 3, () => void release().catch(nothing));
    });
    onAbort(stop.signal, stopListening);
    const path = this.#link.chroot.toClient(this.node);
    return { token, signal: stop.signal, path, release, [Symbol.asyncDispose]: release };
  }

  /** Aborts the hold's signal. The node stays. */
  end(): void {
    if (!this.#stop.signal.aborted)
      this.#stop.abort(new RookeryError('ABORTED', 'released', { path: this.#entry.path }));
  }

  release(): Promise<void> {
    this.end();
    return (this.#left ??= this.#leave(this.#passesBaton ? this.#passBaton() : undefined));
  }

  /** Releases through a write that deletes the node among other things. If that fails, the node is deleted alone. */
  releaseBy(write: () => Promise<void>): Promise<void> {
    const written = write();
    (this.#left ??= this.#leave(written)).catch(nothing);
    // This comes last, because a listener of the signal may call `release`.
    this.end();
    return written;
  }

  async #enter(): Promise<void> {
    while (this.#node === undefined) {
      try {
        this.#node = this.#link.chroot.toServer(await this.#create());
      } catch (error) {
        if (!hasCode(error, 'OUTCOME_UNKNOWN', 'CONNECTION_LOSS')) throw error;
        this.#mayHaveNode = true;
        this.#node = await this.#find(this.#stop.signal);
      }
    }
    // Not awaited, so that it travels with the first read of the wait.
    void this.#check();
  }

  async #create(): Promise<string> {
    const link = this.#link;
    const { signal } = this.#stop;
    const { conditions, container = false } = this.#entry;
    const path = childPath(this.#entry.path, this.#prefix);
    if (conditions === undefined) {
      const operation = create(unmarked(link), path, this.#data, { ephemeral: true, sequential: true });
      const created = createWithParents(link, operation, container, signal);
      this.#firstListing = submit(this.session, getChildren(this.directory), signal).catch(nothing);
      return (await created).path;
    }
    const ops = [...conditions, { type: 'create', path, data: this.#data, ephemeral: true } as const];
    await submit(this.session, multi(unmarked(link), ops), signal);
    return path;
  }

  /** Reads the node and watches it. A failure ends the wait or the hold. */
  #check(): Promise<number> {
    const read = this.#ownWatcher.send(getData(this.node, false, this.#ownWatcher.arm(this.node)));
    this.#checked = read.then(({ stat }) => stat.czxid);
    this.#checked.catch((error: unknown) => this.#stop.abort(hasCode(error, 'NO_NODE') ? this.#deleted() : error));
    return this.#checked;
  }

  #passBaton(): Promise<unknown> {
    const path = this.#link.chroot.toClient(this.node);
    const baton = batonOf(path);
    const ops: MultiOp[] = [
      { type: 'create', path: baton, ephemeral: true },
      { type: 'delete', path: baton },
      { type: 'delete', path },
    ];
    return submit(this.session, multi(unmarked(this.#link), ops));
  }

  /** Deletes the node, unless `deletion` turns out to have. */
  async #leave(deletion?: Promise<unknown>): Promise<void> {
    const { session } = this;
    try {
      if (deletion !== undefined && (await deletion.then(() => true, nothing))) return;
      const node = this.#node ?? (this.#mayHaveNode ? await this.#find(session.signal) : undefined);
      if (node !== undefined) await insist(session, deleteNode(node)).catch(ignoring('NO_NODE'));
    } catch (error) {
      // The node goes with its session.
      if (!session.signal.aborted) throw error;
    } finally {
      this.#ownWatcher.close();
    }
  }

  async #find(signal: AbortSignal): Promise<string | undefined> {
    await insist(this.session, writeBarrier(), signal);
    const names = await insist(this.session, getChildren(this.directory), signal).catch(ignoring('NO_NODE'));
    const name = names?.find((name) => name.startsWith(this.#prefix));
    return name === undefined ? undefined : childPath(this.directory, name);
  }

  #deleted(): RookeryError {
    return new RookeryError('NO_NODE', "the contender's node was deleted", { path: this.#entry.path });
  }
}
