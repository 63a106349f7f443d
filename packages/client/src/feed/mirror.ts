import { EventEmitter } from 'node:events';
import { childPath, type Zxid } from '@rookery/protocol';
import { ABORTABLE, check, STRING } from '../arguments.js';
import { callApplication, hasCode, ignoring, retraced, RookeryError } from '../errors.js';
import { nothing } from '../operations/operation.js';
import { getData, sync } from '../operations/reads.js';
import type { Abortable } from '../options.js';
import type { Link } from '../session/link.js';
import type { Session } from '../session/session.js';
import { abortError, following, onAbort, Wakeup } from '../signals.js';
import { batches, childPages } from '../subtree.js';
import { Copy, type MirrorChange, type MirroredNode } from './copy.js';
import { type Cursor, formatCursor } from './cursor.js';
import type { Delivery } from './deliveries.js';

export interface MirrorEvents {
  /** The copy already holds this change, with the rest of its txn and perhaps later ones. */
  change: [change: MirrorChange];
  /** History was purged or the ensemble was replaced, so the copy was read afresh. No `change` events tell what differs. */
  rebuilt: [];
  /** `isStale` has become true. */
  stale: [];
  /** `isStale` has become false. */
  fresh: [];
}

/** A copy, and the txn after which the subtree was like it. */
interface Shown {
  readonly copy: Copy;
  readonly zxid: Zxid;
  /** Another session may be with another ensemble, whose zxids say nothing about this copy. */
  readonly session: Session;
}

/** A copy of a subtree in memory. What it shows is always the subtree as it was after some txn. */
export class Mirror extends EventEmitter<MirrorEvents> {
  readonly #link: Link;
  readonly #root: string;
  readonly #stop: AbortController;
  /** Raised whenever the copy moves on. */
  readonly #waiters = new Set<Wakeup>();
  #shown: Shown | undefined;
  #cursor = '';
  #isStale = false;
  #catchingUp: AbortController | undefined;

  /** `signal` only stops the wait for the first copy. */
  static async open(link: Link, path: string, signal: AbortSignal | undefined): Promise<Mirror> {
    link.deliveries.requireSupport();
    const mirror = new Mirror(link, link.chroot.toServer(path));
    const stopListening = onAbort(signal, () => signal && mirror.#stop.abort(abortError(signal)));
    mirror.#run().catch((error: unknown) => mirror.#stop.abort(error));
    await mirror.#until(() => mirror.#shown !== undefined, mirror.signal).finally(stopListening);
    return mirror;
  }

  private constructor(link: Link, root: string) {
    super();
    this.#link = link;
    this.#root = root;
    this.#stop = following(link.signal);
    onAbort(
      this.signal,
      link.onState((state) => (state === 'connected' ? this.#catchUp() : this.#fallBehind())),
    );
  }

  /** Aborts when the mirror stops following the subtree. From then on, reading it throws the reason. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** The place in history that the copy shows. */
  get cursor(): Cursor {
    return this.#cursor;
  }

  /** True from when the connection or the history is lost until the copy has caught up, and once it has stopped. */
  get isStale(): boolean {
    return this.#isStale || this.signal.aborted;
  }

  get size(): number {
    return this.#copy().nodes.size;
  }

  get(path: string): MirroredNode | undefined {
    check('path', path, STRING);
    return this.#copy().nodes.get(path);
  }

  children(path: string): string[] {
    check('path', path, STRING);
    return this.#copy().children(path);
  }

  /** Each path with its node. */
  entries(): IterableIterator<[string, MirroredNode]> {
    return this.#copy().nodes.entries();
  }

  /** Resolves once the copy has every write that was complete before the call, and this client's earlier ones. */
  async sync(options?: Abortable): Promise<void> {
    check('options', options, ABORTABLE);
    const { session } = this.#link;
    const waiting = following(this.signal, options?.signal, session.signal);
    try {
      await this.#link.submit(sync('/'), waiting.signal);
      const zxid = session.repliedZxid;
      await this.#until(() => this.#shown?.session === session && this.#shown.zxid >= zxid, waiting.signal);
    } catch (error) {
      throw this.signal.aborted ? retraced(this.signal.reason) : error;
    } finally {
      waiting.abort();
    }
  }

  close(): void {
    this.#stop.abort(new RookeryError('CLOSED', 'the mirror is closed'));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return Promise.resolve(this.close());
  }

  #copy(): Copy {
    if (this.signal.aborted || this.#shown === undefined) throw retraced(this.signal.reason);
    return this.#shown.copy;
  }

  async #until(isDone: () => boolean, signal: AbortSignal): Promise<void> {
    const wakeup = new Wakeup();
    this.#waiters.add(wakeup);
    try {
      while (!isDone()) await wakeup.wait(signal);
    } catch (error) {
      throw retraced(this.signal.aborted ? this.signal.reason : error);
    } finally {
      this.#waiters.delete(wakeup);
    }
  }

  #fallBehind(): void {
    this.#catchingUp?.abort();
    this.#setStale(true);
  }

  /** If this fails, the connection or the session was lost, and the next one tries again. */
  #catchUp(): void {
    this.#catchingUp?.abort();
    const { signal } = (this.#catchingUp = new AbortController());
    this.sync({ signal }).then(() => signal.aborted || this.#setStale(false), nothing);
  }

  #setStale(isStale: boolean): void {
    if (isStale === this.isStale || this.signal.aborted) return;
    this.#isStale = isStale;
    callApplication(() => this.emit(isStale ? 'stale' : 'fresh'));
  }

  async #run(): Promise<never> {
    for (;;) {
      try {
        await this.#buildAndFollow();
      } catch (error) {
        if (this.signal.aborted || !(hasCode(error, 'HISTORY_COMPACTED') || this.#link.isTransient(error))) throw error;
      }
      if (this.#shown === undefined) continue;
      this.#fallBehind();
      this.#catchUp();
    }
  }

  /**
   * The walk sees each node at a different moment. Replaying every change from before the walk until after it makes
   * the copy exact, and only then is it shown.
   */
  async #buildAndFollow(): Promise<void> {
    const link = this.#link;
    await link.submit(sync('/'), this.signal);
    const { session } = link;
    const deliveries = link.deliveries.follow(this.#root, undefined, this.signal);
    try {
      const start = (await deliveries.next()).value!;
      const copy = await this.#walk();
      // A new session may be with another ensemble, whose zxids say nothing about this copy.
      if (link.session !== session) return;
      const exactFromZxid = session.repliedZxid;
      this.#take(start, copy, exactFromZxid);
      // A sync makes the member say at once that the feed has come this far, even if only other paths have changed.
      if (start.reached.zxid < exactFromZxid) link.submit(sync('/'), this.signal).catch(nothing);
      for await (const delivery of deliveries) this.#take(delivery, copy, exactFromZxid);
    } finally {
      await deliveries.return(undefined);
    }
  }

  #take({ changes, reached }: Delivery, copy: Copy, exactFromZxid: Zxid): void {
    const applied = changes.flatMap((change) => copy.apply(change));
    const before = this.#shown?.copy;
    if (reached.zxid < exactFromZxid && copy !== before) return;
    this.#shown = { copy, zxid: reached.zxid, session: this.#link.session };
    this.#cursor = formatCursor(reached);
    if (before === copy) for (const change of applied) callApplication(() => this.emit('change', change));
    else if (before !== undefined) callApplication(() => this.emit('rebuilt'));
    for (const waiter of this.#waiters) waiter.raise();
  }

  async #walk(): Promise<Copy> {
    const link = this.#link;
    const copy = new Copy();
    const visit = async (path: string, below: string[]) => {
      const node = await link.submit(getData(path, link.settings.identifier !== undefined), this.signal);
      copy.put(link.chroot.toClient(path), node);
      if (node.stat.numChildren === 0) return;
      for await (const names of childPages(link, path, undefined, this.signal)) {
        for (const name of names) below.push(childPath(path, name));
      }
    };
    for (let level = [this.#root]; level.length > 0;) {
      const below: string[] = [];
      const skip = level[0] === this.#root ? ignoring('NO_NODE') : ignoring('NO_NODE', 'NO_AUTH');
      for (const paths of batches(level)) await Promise.all(paths.map((path) => visit(path, below).catch(skip)));
      level = below;
    }
    return copy;
  }
}
