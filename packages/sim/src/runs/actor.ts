import { Code, CreateMode, type Zxid } from '@rookery/protocol';
import { check } from '../checks/violation.js';
import type { Call } from '../clients/call.js';
import type { Received, SimConnection } from '../clients/connection.js';
import type { ClientRecord, History } from '../clients/history.js';
import type { Operation } from '../clients/operations.js';
import type { User } from '../clients/users.js';
import type { SimCluster } from '../cluster.js';
import type { Random } from '../world/random.js';
import { FeedReader } from './feed-reader.js';
import type { Plan } from './plan.js';
import { QUEUE, type Workload } from './workload.js';

/** What the actors of one run share. */
export interface Stage {
  readonly cluster: SimCluster;
  readonly plan: Plan;
  readonly history: History;
  readonly workload: Workload;
}

/** The shipped client is connected for more of a run than the others. This gives it about as many requests. */
const SHIPPED_SLOWDOWN = 1.6;

export type ActorKind = 'shipped' | 'stock' | 'read-only';

/** An application, over a series of sessions. It makes requests in bursts, and may follow a change feed. */
export abstract class Actor {
  protected readonly stage: Stage;
  protected readonly random: Random;
  protected readonly user: User;
  protected readonly feed: FeedReader | undefined;
  protected isFinishing = false;
  /** It does nothing until this time. */
  protected silentUntil = 0;
  readonly #kind: ActorKind;
  #lastWrite: Call | undefined;
  #finishedZxid: Zxid = Infinity;

  constructor(stage: Stage, kind: ActorKind) {
    const { cluster, plan, history } = stage;
    const { random } = cluster.world;
    this.stage = stage;
    this.random = random;
    this.#kind = kind;
    this.user = plan.hasAcls ? random.pick(['ann', 'bob', undefined]) : undefined;
    if (kind !== 'read-only' && random.chance(0.4)) {
      const usesTickets = kind === 'shipped' || random.chance(0.5);
      this.feed = new FeedReader(random.pick(['/', '/', QUEUE, '/a']), usesTickets, cluster, history);
    }
    this.#think(false);
  }

  /** Of its present session. */
  abstract get client(): ClientRecord & { readonly connection: SimConnection };

  /** Whether its last write is answered, and its feed has come as far. */
  get hasFinished(): boolean {
    return this.#finishedZxid < Infinity && (this.feed?.cursor.zxid ?? Infinity) >= this.#finishedZxid;
  }

  /** From now on it behaves, and only tries to get one more write through. */
  finish(): void {
    this.isFinishing = true;
    this.silentUntil = 0;
  }

  /** Takes a step towards having a session and a connection. Returns whether it can make requests now. */
  protected abstract prepare(): boolean;

  /** Called after each burst of requests. */
  protected abstract misbehave(): void;

  protected abstract send(operation: Operation): Call;

  protected issue(operation: Operation): Call {
    this.stage.cluster.world.trace?.(this.client.name, 'asks', operation);
    return this.send(operation);
  }

  protected pickTimeoutMs(): number {
    const { minSessionTimeoutMs, maxSessionTimeoutMs } = this.stage.cluster.world.settings;
    return Math.floor(this.random.spread(minSessionTimeoutMs, maxSessionTimeoutMs));
  }

  /** How long to be silent: often about a timeout, to race with the expiry. */
  protected pickSilenceMs(): number {
    const { random } = this;
    return this.client.timeoutMs * (random.chance(0.5) ? random.between(0.9, 1.5) : random.between(0.1, 2));
  }

  /** Call it for each frame of the present session. */
  protected heard(frame: Received): void {
    if (frame.kind === 'delivery') this.feed!.delivered(frame.delivery, this.client);
    if (frame.kind !== 'handshake' || frame.response.timeoutMs === 0) return;
    const isAsAsked = frame.response.readOnly !== true || this.#kind === 'read-only';
    check(isAsAsked, 'read-only', 'only a client that asks for it is served read-only', this.client.name);
    if (this.stage.history.issued.size === 0) this.issue(this.stage.workload.createQueue());
  }

  /** Call it when a member closes a connection that the client had not asked it to close. */
  protected checkDrop(): void {
    const { process, received } = this.client.connection;
    const wasServed = process?.isAlive && !process.isRetiring && received.length > 0;
    const isExcused = this.stage.plan.theme !== 'calm' || !wasServed;
    check(isExcused, 'failover', 'a surviving member keeps its clients', this.client.name);
  }

  protected fetch(): void {
    const fetch = this.feed?.nextFetch();
    if (fetch !== undefined) this.issue(fetch).onReply = (reply) => this.feed!.answered(reply, this.client);
  }

  #think(isBusy: boolean): void {
    const { cluster, plan } = this.stage;
    const { clock, settings } = cluster.world;
    const thinkMs = this.#kind === 'shipped' ? plan.thinkMs * SHIPPED_SLOWDOWN : plan.thinkMs;
    clock.after(this.random.next() * 2 * (isBusy ? thinkMs : settings.heartbeatMs), () => {
      const isReady = clock.now >= this.silentUntil && this.prepare();
      if (isReady) this.#act();
      this.#think(isReady && !this.isFinishing);
    });
  }

  #act(): void {
    this.fetch();
    if (this.isFinishing) return this.#writeLast();
    for (let left = this.random.pick([1, 1, 1, 2, 3, 6]); left > 0; left--) {
      for (const operation of this.stage.workload.next(this.#kind === 'shipped')) this.issue(operation);
    }
    this.misbehave();
  }

  #writeLast(): void {
    const { workload } = this.stage;
    if (this.#finishedZxid < Infinity || this.#lastWrite?.isPending) return;
    this.issue(workload.createQueue());
    this.#lastWrite = this.issue(workload.enqueue(CreateMode.PersistentSequential));
    this.#lastWrite.onReply = ({ code, zxid }) => {
      if (code !== Code.NotReadOnly) this.#finishedZxid = zxid;
    };
  }
}
