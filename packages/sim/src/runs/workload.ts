import { type AclEntry, AddWatchMode, ANY_VERSION, CreateMode, OPEN_ACL, Perm } from '@rookery/protocol';
import { limitsPath, QUOTAS, statsPath } from '../checks/quotas.js';
import type { Create, Operation, Step } from '../clients/operations.js';
import { grant } from '../clients/users.js';
import type { Random } from '../world/random.js';
import type { Plan } from './plan.js';

/** Nothing deletes this node, and its ACL is open. */
export const QUEUE = '/q';
/** Few, so that requests collide. */
const PATHS = ['/a', '/a', '/b', '/a/x', '/a/y', '/b/x'];
const READ_PATHS = [...PATHS, QUEUE, '/'];
const QUOTA_ROOTS = ['/a', QUEUE];
const MODES = [CreateMode.Persistent, CreateMode.Persistent, CreateMode.Ephemeral];
const SEQUENTIAL_MODES = [CreateMode.PersistentSequential, CreateMode.EphemeralSequential];
/** Each permission is denied to someone by one of these. */
const ACLS: readonly (readonly AclEntry[])[] = [
  OPEN_ACL,
  OPEN_ACL,
  [grant('ann', Perm.All)],
  [grant('bob', Perm.All), grant(undefined, Perm.Read | Perm.Admin)],
  [grant('ann', Perm.Read), grant('bob', Perm.Read), grant(undefined, Perm.All & ~Perm.Read)],
  [grant('bob', Perm.Delete), grant(undefined, Perm.Create | Perm.Write | Perm.Admin)],
];

/** Makes up requests. */
export class Workload {
  readonly #random: Random;
  readonly #plan: Plan;
  #values = 0;

  constructor(random: Random, plan: Plan) {
    this.#random = random;
    this.#plan = plan;
  }

  /** Some writes carry no data of their own, so only an exactly-once id finds them in the log. They need `hasIds`. */
  next(hasIds: boolean): Operation[] {
    const random = this.#random;
    const { hasAcls, hasQuotas, options } = this.#plan;
    if (hasQuotas && hasIds && random.chance(0.2)) return [this.#useQuota()];
    if (hasAcls && hasIds && random.chance(0.1)) return [this.#setAcl()];
    if (options.ttlNodesEnabled && random.chance(0.1)) return [this.#createWithTtl()];
    if (options.closeLimits && random.chance(0.2)) return [this.enqueue(CreateMode.EphemeralSequential)];
    const roll = random.below(100);
    if (roll < 40) return [this.step()];
    if (roll < 43) return [this.createQueue()];
    if (roll < 50) return [this.enqueue(random.pick(SEQUENTIAL_MODES))];
    if (roll < 58) return [this.#multi()];
    if (roll < 60) return [this.#create(random.pick(PATHS), CreateMode.Container)];
    if (roll < 62 && hasIds) return [{ kind: 'deleteRecursive', path: random.pick(PATHS) }];
    if (roll < 64 && hasIds) return [this.#setAcl()];
    if (roll < 72) return [{ kind: 'sync', path: '/' }, this.#read()];
    if (roll >= 74) return [this.#read()];
    const mode = random.pick([AddWatchMode.Persistent, AddWatchMode.PersistentRecursive]);
    return [{ kind: 'addWatch', path: random.pick(READ_PATHS), mode }];
  }

  createQueue(): Create {
    return { ...this.#create(QUEUE, CreateMode.Persistent), acl: OPEN_ACL };
  }

  enqueue(mode: number): Create {
    return this.#create(`${QUEUE}/n-`, mode);
  }

  step(): Step {
    const random = this.#random;
    const path = random.pick(PATHS);
    const roll = random.below(10);
    if (roll < 4) return this.#create(path, random.pick(MODES));
    return roll < 8 ? this.#set(path) : { kind: 'delete', path, version: this.#version() };
  }

  #create(path: string, mode: number): Create {
    return { kind: 'create', path, data: this.#value(), mode, acl: this.#acl() };
  }

  #createWithTtl(): Create {
    const random = this.#random;
    const ttlMs = Math.ceil(this.#plan.options.heartbeatMs! * random.spread(1, 30));
    if (random.chance(0.3)) return { ...this.enqueue(CreateMode.TtlSequential), ttlMs };
    return { ...this.#create(random.pick(PATHS), CreateMode.Ttl), ttlMs };
  }

  /** Sets a quota as zkCli does, changes it, removes it, or reads its usage. The limits are soon reached. */
  #useQuota(): Operation {
    const random = this.#random;
    const root = random.pick(QUOTA_ROOTS);
    const limit = (end: number): number => (random.chance(0.3) ? -1 : random.below(end));
    const limits = `count=${limit(3)},bytes=${limit(9)}=;byteHardLimit=${limit(24)};countHardLimit=${limit(6)}`;
    const roll = random.below(10);
    if (roll < 3) return { kind: 'get', path: statsPath(root), watch: false };
    if (roll < 4) return { kind: 'set', path: limitsPath(root), data: limits, version: ANY_VERSION };
    if (roll < 5) return { kind: 'deleteRecursive', path: QUOTAS + root };
    const nodes = Object.entries({ [QUOTAS + root]: '', [limitsPath(root)]: limits, [statsPath(root)]: 'unknown' });
    const mode = CreateMode.Persistent;
    return { kind: 'multi', steps: nodes.map(([path, data]) => ({ kind: 'create', path, data, mode, acl: OPEN_ACL })) };
  }

  #multi(): Operation {
    const random = this.#random;
    const steps = [this.step(), random.chance(0.5) ? this.#set(QUEUE) : this.enqueue(CreateMode.EphemeralSequential)];
    if (random.chance(0.3)) steps.push({ kind: 'check', path: random.pick(PATHS), version: this.#version() });
    return { kind: 'multi', steps: random.chance(0.5) ? steps : steps.reverse() };
  }

  #set(path: string): Step {
    return { kind: 'set', path, data: this.#value(), version: this.#version() };
  }

  #setAcl(): Operation {
    return { kind: 'setAcl', path: this.#random.pick(PATHS), acl: this.#acl() };
  }

  #read(): Operation {
    const random = this.#random;
    return {
      kind: random.pick(['get', 'exists', 'children']),
      path: random.pick(READ_PATHS),
      watch: random.chance(0.5),
    };
  }

  #acl(): readonly AclEntry[] {
    return this.#plan.hasAcls ? this.#random.pick(ACLS) : OPEN_ACL;
  }

  #version(): number {
    return this.#random.chance(0.75) ? ANY_VERSION : this.#random.below(3);
  }

  #value(): string {
    const { maxValueBytes } = this.#plan;
    const isBig = maxValueBytes > 0 && this.#random.chance(0.2);
    return `v${++this.#values}`.padEnd(isBig ? this.#random.below(maxValueBytes / 2) + 100_000 : 0, '.');
  }
}
