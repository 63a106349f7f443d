import { Code, parentOf } from '@rookery/protocol';
import { type Value, valueOf } from '../prepare/value.js';
import { TextMap } from '../text-map.js';
import type { NodeState } from '../tree/node-state.js';
import type { Tree } from '../tree/tree.js';
import {
  formatUsage,
  governedBy,
  type Limits,
  LIMITS_SUFFIX,
  parseLimits,
  QUOTA_PATH,
  STATS_SUFFIX,
  type Usage,
} from './format.js';
import { findLimits, usageInTree, usageInView, type View } from './survey.js';

export interface Excess {
  readonly path: string;
  readonly measure: keyof Usage;
  readonly wanted: number;
  readonly limit: number;
  readonly isRefused: boolean;
}

export interface QuotaPolicy {
  /** Without it, a hard limit is only reported, like a soft one. */
  readonly enforcesHardLimits: boolean;
  /** Overrides `MAX_SURVEYED`. */
  readonly maxSurveyed?: number;
  report(excess: Excess): void;
}

/** What quotas need of the draft. */
interface OpenTxn extends View {
  readonly time: number;
  setUsage(path: string, old: Readonly<NodeState>, value: Value): void;
}

interface Quota {
  /**
   * Undefined once the quota is removed. Its usage is still tracked until the txn ends, so that a multi that removes and
   * sets a quota again and again does not measure it each time.
   */
  readonly limits: Limits | undefined;
  /** Each leader measures this from the tree when it first needs it. It never trusts the stats node, which may be wrong. */
  usage: Usage | undefined;
}

const MEASURES = ['count', 'bytes'] as const;
const REPORT_EVERY_MS = 60_000;
/** A new quota is refused if its subtree's nodes, and the changes that its txn has looked through, come to more. */
const MAX_SURVEYED = 1_000_000;

/**
 * The leader's account of each quota, as of the last txn sequenced, so writes in flight count. A txn that changes a
 * usage also carries the new content of its stats node: replicas and snapshots need know nothing of quotas.
 */
export class Quotas {
  readonly #tree: Tree;
  readonly #draft: OpenTxn;
  readonly #policy: QuotaPolicy | undefined;
  readonly #settled = new TextMap<Quota>();
  /** What the open txn makes of the quotas that it touches. */
  readonly #drafted = new TextMap<Quota>();
  readonly #reportedAt = new TextMap<number>();
  /** No quota's root is longer, which bounds the look-ups that a long path costs. */
  #longestRoot = 0;
  /** The lengths of the quotas' roots. An ancestor of any other length is skipped without a look-up. */
  readonly #rootLengths = new Set<number>();
  /** The changes that the open txn has looked through in order to set quotas. The leader does nothing else meanwhile. */
  #surveyed = 0;

  constructor(tree: Tree, draft: OpenTxn, policy: QuotaPolicy | undefined) {
    this.#tree = tree;
    this.#draft = draft;
    this.#policy = policy;
    for (const [root, limits] of findLimits(tree)) {
      this.#settled.set(root, { limits, usage: undefined });
      this.#noteRoot(root);
    }
  }

  /**
   * Accounts for a change that is about to be made: `value` is the node's new data, or undefined for a delete, which is
   * never refused. On any code but Ok the txn must be discarded.
   */
  charge(path: string, count: number, bytes: number, value: Value | undefined): Code {
    if (path.startsWith(QUOTA_PATH)) return this.#configure(path, value);
    if (this.#settled.size + this.#drafted.size === 0 || (count === 0 && bytes === 0)) return Code.Ok;
    const nearest = path.length > this.#longestRoot ? parentOf(path.slice(0, this.#longestRoot + 1)) : path;
    for (let root = nearest; root !== '/'; root = parentOf(root)) {
      const quota = this.#rootLengths.has(root.length) && this.#current(root);
      if (!quota) continue;
      const before = this.#usageOf(root, quota);
      const usage = { count: before.count + count, bytes: before.bytes + bytes };
      if (value && quota.limits && this.#refuses(root, quota.limits, before, usage)) return Code.QuotaExceeded;
      this.#drafted.set(root, { limits: quota.limits, usage });
    }
    return Code.Ok;
  }

  get isEmpty(): boolean {
    return this.#settled.size === 0;
  }

  /** Makes the open txn rewrite every stats node. ZooKeeper logs no usage, so in an imported tree they are out of date. */
  republish(): void {
    for (const [root, quota] of this.#settled) this.#drafted.set(root, quota);
  }

  discard(): void {
    if (this.#drafted.size > 0) this.#drafted.clear();
  }

  /** Adds the stats nodes to the open txn, and makes its changes final. */
  settle(): void {
    if (this.#drafted.size > 0) this.#settleDrafted();
    this.#surveyed = 0;
  }

  #settleDrafted(): void {
    for (const [root, quota] of this.#drafted) {
      if (quota.limits === undefined) {
        this.#settled.delete(root);
        this.#reportedAt.delete(root);
        continue;
      }
      const path = QUOTA_PATH + root + STATS_SUFFIX;
      const stats = this.#draft.node(path);
      if (stats !== undefined) this.#draft.setUsage(path, stats, valueOf(formatUsage(this.#usageOf(root, quota))));
      this.#settled.set(root, quota);
    }
    this.#drafted.clear();
  }

  #noteRoot({ length }: string): void {
    this.#longestRoot = Math.max(this.#longestRoot, length);
    this.#rootLengths.add(length);
  }

  #current(root: string): Quota | undefined {
    return this.#drafted.get(root) ?? this.#settled.get(root);
  }

  /** Undefined past `MAX_SURVEYED`. */
  #survey(root: string): Usage | undefined {
    this.#surveyed += this.#draft.changeCount;
    if (this.#surveyed + usageInTree(this.#tree, root).count > (this.#policy?.maxSurveyed ?? MAX_SURVEYED))
      return undefined;
    return usageInView(this.#tree, this.#draft, root);
  }

  /** A quota that is measured here has had no change in this epoch, so the tree has all that counts. */
  #usageOf(root: string, quota: Quota): Usage {
    return (quota.usage ??= usageInTree(this.#tree, root));
  }

  #configure(path: string, value: Value | undefined): Code {
    const root = governedBy(path);
    if (root === undefined) return Code.Ok;
    const quota = this.#current(root);
    if (!path.endsWith(LIMITS_SUFFIX)) {
      if (quota) this.#drafted.set(root, quota);
    } else if (value === undefined) {
      this.#drafted.set(root, { limits: undefined, usage: quota?.usage });
    } else {
      const limits = parseLimits(value.bytes.buffer.subarray(value.at, value.at + Math.max(value.length, 0)));
      if (limits === undefined) return Code.BadArguments;
      const usage = quota ? quota.usage : this.#survey(root);
      if (!quota && usage === undefined) return Code.BadArguments;
      this.#drafted.set(root, { limits, usage });
      this.#noteRoot(root);
    }
    return Code.Ok;
  }

  /** As in ZooKeeper, a limit applies to any write that changes its measure and leaves it over. */
  #refuses(path: string, { soft, hard }: Limits, before: Usage, after: Usage): boolean {
    for (const measure of MEASURES) {
      const wanted = after[measure];
      const isOverHard = wanted > hard[measure];
      if (wanted === before[measure] || !(isOverHard || wanted > soft[measure])) continue;
      const isRefused = isOverHard && this.#policy?.enforcesHardLimits === true;
      this.#report({ path, measure, wanted, limit: (isOverHard ? hard : soft)[measure], isRefused });
      if (isRefused) return true;
    }
    return false;
  }

  #report(excess: Excess): void {
    const { time } = this.#draft;
    if (Math.abs(time - (this.#reportedAt.get(excess.path) ?? -Infinity)) < REPORT_EVERY_MS) return;
    this.#reportedAt.set(excess.path, time);
    this.#policy?.report(excess);
  }
}
