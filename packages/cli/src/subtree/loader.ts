import type { AclEntry, Client, Stat } from '@rookery/client';
import { isWithin, Perm } from '@rookery/protocol';
import { codeOf, CommandError, ExitCode, note } from '../failure.js';
import { isSameAcl } from './acls.js';
import { isSameData } from './contents.js';
import { Self } from './identity.js';
import type { Unreadable } from './unreadable.js';

/** Batches are sent ahead, so that none waits for the ensemble's disks to finish with the one before. */
const MAX_UNANSWERED_NODES = 1500;
const MAX_UNANSWERED_BYTES = 8 << 20;

/** A node as it should be at the target. */
export interface Wanted {
  readonly path: string;
  readonly data: Buffer | null;
  readonly acl: readonly AclEntry[];
  readonly hasChildren: boolean;
}

/** What to do with a node that exists and differs. */
export type OnConflict = 'fail' | 'keep' | 'overwrite';

export type Outcome = 'created' | 'updated' | 'unchanged' | 'kept';

interface Sent {
  /** Resolves once this batch and every earlier one is written. */
  readonly written: Promise<unknown>;
  readonly nodes: number;
  readonly bytes: number;
}

interface Existing {
  readonly acl: readonly AclEntry[];
  readonly stat: Stat;
  readonly hasSameData: boolean;
}

/** The writes for one batch. Each list is complete before the next begins. */
interface Plan {
  /** These go first, so that new data is never under an old ACL. */
  readonly acls: (() => Promise<unknown>)[];
  readonly writes: (() => Promise<unknown>)[];
  readonly finalAcls: (() => Promise<unknown>)[];
}

const sendAll = (writes: readonly (() => Promise<unknown>)[]) => Promise.all(writes.map((write) => write()));

const letsAnyoneCreate = (acl: readonly AclEntry[]): boolean =>
  acl.some(({ scheme, perms }) => scheme === 'world' && (perms & Perm.Create) !== 0);

/**
 * Writes a subtree that comes in the order of a walk. Running it again finishes an interrupted run.
 *
 * An ACL may lock the loader out of a node before its children exist. Such a node also gets the loader's pass, which is
 * taken off once all below it is written.
 */
export class Loader {
  readonly counts: Record<Outcome, number> = { created: 0, updated: 0, unchanged: 0, kept: 0 };
  readonly #zk: Client;
  readonly #self: Self;
  readonly #onConflict: OnConflict;
  readonly #unreadable: Unreadable;
  /** The nodes that have the pass, outermost first. */
  readonly #open: { readonly node: Wanted; readonly aversion: number }[] = [];
  /** Nothing below this node existed, so nothing there needs to be read. */
  #createdRoot: string | undefined;
  readonly #sent: Sent[] = [];
  #hasUsedPass = false;

  static async open(zk: Client, onConflict: OnConflict, unreadable: Unreadable): Promise<Loader> {
    return new Loader(zk, await Self.of(zk), onConflict, unreadable);
  }

  private constructor(zk: Client, self: Self, onConflict: OnConflict, unreadable: Unreadable) {
    this.#zk = zk;
    this.#self = self;
    this.#onConflict = onConflict;
    this.#unreadable = unreadable;
  }

  async load(batches: AsyncIterable<Wanted[]>): Promise<void> {
    try {
      for await (const nodes of batches) if (nodes.length > 0) await this.#loadBatch(nodes);
      await this.#sent.at(-1)?.written;
      await sendAll(this.#leave(''));
    } catch (error) {
      await this.#sent.at(-1)?.written.catch(() => {});
      if (this.#hasUsedPass) note('until this is run again to its end, some nodes may have an extra ACL entry for you');
      throw error;
    }
  }

  async #loadBatch(nodes: readonly Wanted[]): Promise<void> {
    const isNew = ({ path }: Wanted) => this.#createdRoot !== undefined && isWithin(path, this.#createdRoot);
    const found = await Promise.all(nodes.map(async (node) => (isNew(node) ? undefined : this.#read(node))));
    const plan: Plan = { acls: [], writes: [], finalAcls: [] };
    for (const [i, node] of nodes.entries()) {
      const existing = found[i];
      if (this.#open.length > 0) plan.finalAcls.push(...this.#leave(node.path));
      if (existing === undefined && !isNew(node)) this.#createdRoot = node.path;
      this.counts[existing === undefined ? this.#create(node, plan) : this.#reconcile(node, existing, plan)]++;
    }
    this.#hasUsedPass ||= this.#open.length + plan.finalAcls.length > 0;
    await sendAll(plan.acls);
    const earlier = this.#sent.at(-1)?.written ?? Promise.resolve();
    const written = Promise.all([earlier, sendAll(plan.writes)]).then(() => sendAll(plan.finalAcls));
    // A failure is thrown when the batch is waited for.
    written.catch(() => {});
    const bytes = nodes.reduce((sum, { data }) => sum + (data?.length ?? 0), 0);
    this.#sent.push({ written, nodes: nodes.length, bytes });
    while (this.#unanswered('nodes') > MAX_UNANSWERED_NODES || this.#unanswered('bytes') > MAX_UNANSWERED_BYTES) {
      await this.#sent.shift()?.written;
    }
  }

  #unanswered(measure: 'nodes' | 'bytes'): number {
    return this.#sent.reduce((sum, batch) => sum + batch[measure], 0);
  }

  /** Data of another length is not fetched, so this takes no more memory than the batch. */
  async #read({ path, data }: Wanted): Promise<Existing | 'unreadable' | undefined> {
    try {
      const { acl, stat } = await this.#zk.getAcl(path);
      const hasSameLength = stat.dataLength === (data?.length ?? 0);
      return { acl, stat, hasSameData: hasSameLength && isSameData(data, (await this.#zk.get(path)).data) };
    } catch (error) {
      if (codeOf(error) === 'NO_AUTH') return 'unreadable';
      if (codeOf(error) === 'NO_NODE') return undefined;
      throw error;
    }
  }

  #create(node: Wanted, plan: Plan): Outcome {
    const acl = this.#needsPass(node) ? this.#withPass(node, 0) : node.acl;
    plan.writes.push(() => this.#zk.create(node.path, node.data, { acl }));
    return 'created';
  }

  #reconcile(node: Wanted, existing: Existing | 'unreadable', plan: Plan): Outcome {
    const { path, data } = node;
    if (existing === 'unreadable') {
      if (this.#onConflict !== 'keep') this.#unreadable.add(path, 'exists and may not be read, so it is kept');
      return 'kept';
    }
    const { acl, stat, hasSameData } = existing;
    const { pass, isOwn } = this.#self;
    const isEphemeral = stat.ephemeralOwner !== 0n;
    const hasSameAcl = isSameAcl(node.acl, acl, isOwn);
    if (hasSameData && !isEphemeral) {
      if (hasSameAcl) return 'unchanged';
      if (stat.aversion === 0 && this.#needsPass(node) && isSameAcl([...node.acl, pass], acl, isOwn)) {
        this.#withPass(node, 0);
        return 'updated';
      }
    }
    if (this.#onConflict === 'keep') return 'kept';
    if (isEphemeral) throw conflict(`${path}: exists and is ephemeral; --keep-existing passes it by`);
    if (this.#onConflict === 'fail') {
      throw conflict(
        `${path}: exists with ${hasSameData ? 'another ACL' : 'other data'}; see --overwrite and --keep-existing`,
      );
    }
    if (!hasSameAcl) {
      const next = this.#needsPass(node) || !hasSameData ? this.#withPass(node, stat.aversion + 1) : node.acl;
      plan.acls.push(() => this.#zk.setAcl(path, next, { version: stat.aversion }));
    }
    if (!hasSameData) plan.writes.push(() => this.#zk.set(path, data, { version: stat.version }));
    return 'updated';
  }

  #needsPass({ acl, hasChildren }: Wanted): boolean {
    return hasChildren && !letsAnyoneCreate(acl);
  }

  /** `aversion` is the node's once it has this ACL. */
  #withPass(node: Wanted, aversion: number): AclEntry[] {
    this.#open.push({ node, aversion });
    return [...node.acl, this.#self.pass];
  }

  /** The writes that take the pass off the nodes which do not lie above `next`. */
  #leave(next: string): (() => Promise<unknown>)[] {
    const left = this.#open.splice(this.#open.findLastIndex(({ node }) => isWithin(next, node.path)) + 1);
    return left.map(
      ({ node, aversion }) =>
        () =>
          this.#zk.setAcl(node.path, node.acl, { version: aversion }),
    );
  }
}

const conflict = (message: string): Error => new CommandError(message, ExitCode.Conflict);
