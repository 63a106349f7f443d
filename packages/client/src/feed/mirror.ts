import { EventEmitter } from 'node:events';
import { childPath, nameOf, parentOf, type Stat, type Zxid } from '@rookery/protocol';
import { callApplication, hasCode, ignoring, RookeryError } from '../errors.js';
import { getData, type NodeData, sync } from '../operations/reads.js';
import type { Link } from '../session/link.js';
import { following } from '../signals.js';
import { batches, childPages } from '../subtree.js';
import { type Cursor, formatCursor } from './cursor.js';
import type { Change, Delivery } from './deliveries.js';

export interface MirroredNode {
  readonly data: Buffer | null;
  /** Without the fields that change with the node's children or ACL, of which the feed says nothing. */
  readonly stat: Omit<Stat, 'cversion' | 'numChildren' | 'pzxid' | 'aversion'>;
}

export interface MirrorEvents {
  /** The copy already holds this change, with the rest of its txn and perhaps later ones. */
  change: [change: Change];
  /** History was purged or the ensemble was replaced, so the copy was read afresh. No `change` events tell what differs. */
  rebuilt: [];
}

class Copy {
  readonly nodes = new Map<string, MirroredNode>();
  readonly children = new Map<string, Set<string>>();

  put(path: string, { data, stat }: NodeData): void {
    const { czxid, mzxid, ctime, mtime, version, ephemeralOwner, dataLength } = stat;
    this.nodes.set(path, { data, stat: { czxid, mzxid, ctime, mtime, version, ephemeralOwner, dataLength } });
    const parent = parentOf(path);
    if (path !== '/') this.children.set(parent, (this.children.get(parent) ?? new Set<string>()).add(nameOf(path)));
  }

  apply(change: Change): void {
    if (change.type !== 'deleted') return this.put(change.path, change);
    const parent = parentOf(change.path);
    this.nodes.delete(change.path);
    this.children.get(parent)?.delete(nameOf(change.path));
    if (this.children.get(parent)?.size === 0) this.children.delete(parent);
  }
}

/** A copy of a subtree in memory. What it shows is always the subtree as it was after some txn. */
export class Mirror extends EventEmitter<MirrorEvents> {
  readonly #link: Link;
  readonly #root: string;
  readonly #stop: AbortController;
  readonly #onReady: () => void;
  #copy: Copy | undefined;
  #cursor = '';

  static open(link: Link, path: string, signal: AbortSignal | undefined): Promise<Mirror> {
    return new Promise((resolve, reject) => {
      link.deliveries.requireSupport();
      const mirror: Mirror = new Mirror(link, link.chroot.toServer(path), signal, () => resolve(mirror));
      mirror.#run().catch((error: unknown) => {
        mirror.#stop.abort(error);
        reject(error);
      });
    });
  }

  private constructor(link: Link, root: string, signal: AbortSignal | undefined, onReady: () => void) {
    super();
    this.#onReady = onReady;
    this.#link = link;
    this.#root = root;
    this.#stop = following(signal, link.signal);
  }

  /** Aborts when the mirror stops following the subtree. From then on, reading it throws the reason. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** The place in history that the copy shows. */
  get cursor(): Cursor {
    return this.#cursor;
  }

  get size(): number {
    return this.#current().nodes.size;
  }

  get(path: string): MirroredNode | undefined {
    return this.#current().nodes.get(path);
  }

  children(path: string): string[] {
    return [...(this.#current().children.get(path) ?? [])];
  }

  /** Each path with its node. */
  entries(): IterableIterator<[string, MirroredNode]> {
    return this.#current().nodes.entries();
  }

  close(): void {
    this.#stop.abort(new RookeryError('CLOSED', 'the mirror is closed'));
  }

  #current(): Copy {
    if (this.signal.aborted || this.#copy === undefined) throw this.signal.reason;
    return this.#copy;
  }

  async #run(): Promise<never> {
    for (;;) {
      try {
        await this.#buildAndFollow();
      } catch (error) {
        if (this.signal.aborted || !(hasCode(error, 'HISTORY_COMPACTED') || this.#link.isTransient(error))) throw error;
      }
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
      for await (const delivery of deliveries) this.#take(delivery, copy, exactFromZxid);
    } finally {
      await deliveries.return(undefined);
    }
  }

  #take({ changes, reached }: Delivery, copy: Copy, exactFromZxid: Zxid): void {
    for (const change of changes) copy.apply(change);
    if (reached.zxid < exactFromZxid && copy !== this.#copy) return;
    const shown = this.#copy;
    this.#copy = copy;
    this.#cursor = formatCursor(reached);
    if (shown === undefined) this.#onReady();
    else if (shown !== copy) callApplication(() => this.emit('rebuilt'));
    else for (const change of changes) callApplication(() => this.emit('change', change));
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
