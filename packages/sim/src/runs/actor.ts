import { requests } from '@rookery/harness';
import { CreateMode, type Zxid } from '@rookery/protocol';
import { check } from '../checks/violation.js';
import type { Call } from '../clients/call.js';
import type { SimClient } from '../clients/client.js';
import type { Received } from '../clients/connection.js';
import { type History, isWrite, type Operation, requestFor } from '../clients/operations.js';
import type { SimCluster } from '../cluster.js';
import type { Random } from '../world/random.js';
import { FeedReader } from './feed-reader.js';
import type { Plan } from './plan.js';
import { WatchSet } from './watch-set.js';
import { QUEUE, type Workload } from './workload.js';

/** A client's application, over a series of sessions. It pipelines, watches, moves, falls silent and comes back. */
export class Actor {
  readonly #cluster: SimCluster;
  readonly #plan: Plan;
  readonly #history: History;
  readonly #workload: Workload;
  readonly #random: Random;
  readonly #feed: FeedReader | undefined;
  /** Whether its writes are exactly-once, as Rookery's client's are, or plain, as a stock client's are. */
  readonly #hasIds: boolean;
  /** A stubborn one waits on a silent connection until the faults end. */
  readonly #isStubborn: boolean;
  #watches = new WatchSet();
  #silentUntil = 0;
  #isClosing = false;
  #isFinishing = false;
  #lastWrite: Call | undefined;
  #finishedZxid: Zxid = Infinity;
  client: SimClient;

  constructor(cluster: SimCluster, plan: Plan, history: History, workload: Workload) {
    const { random } = cluster.world;
    this.#cluster = cluster;
    this.#plan = plan;
    this.#history = history;
    this.#workload = workload;
    this.#random = random;
    this.#feed = random.chance(0.4) ? new FeedReader(random.pick(['/', '/', QUEUE, '/a']), random, history) : undefined;
    this.#hasIds = random.chance(0.5);
    this.#isStubborn = random.chance(0.3);
    this.client = this.#newSession();
    this.#think();
  }

  /** Whether its last write is answered, and its feed has come as far. */
  get hasFinished(): boolean {
    return this.#finishedZxid < Infinity && (this.#feed?.cursor.zxid ?? Infinity) >= this.#finishedZxid;
  }

  /** From now on it behaves, and only tries to get one more write through. */
  finish(): void {
    this.#isFinishing = true;
    this.#silentUntil = 0;
  }

  #think(): void {
    const { clock, settings } = this.#cluster.world;
    const isBusy = this.client.state === 'connected' && !this.#isFinishing;
    clock.after(this.#random.next() * 2 * (isBusy ? this.#plan.thinkMs : settings.heartbeatMs), () => {
      if (clock.now >= this.#silentUntil) this.#act();
      this.#think();
    });
  }

  #act(): void {
    const { state } = this.client;
    this.client.pings = true;
    if (state === 'expired' || (this.#isClosing && state === 'disconnected')) this.client = this.#newSession();
    if (this.client.state === 'disconnected' || this.#hasTimedOut()) return this.#reconnect();
    if (state !== 'connected' || this.#isClosing) return;
    this.#fetch();
    if (this.#isFinishing) return this.#writeLast();
    const random = this.#random;
    // A member answers pings even while it can answer nothing else.
    if (random.chance(this.#plan.theme === 'lapses' ? 0.8 : 0.2)) this.client.send(requests.ping());
    for (let left = random.pick([1, 1, 1, 2, 3, 6]); left > 0; left--) {
      for (const operation of this.#workload.next(this.#hasIds)) this.#issue(operation);
    }
    if (this.#plan.theme === 'lapses' && random.chance(0.15)) this.#leaveHandshakeBehind();
    else if (random.chance(0.15)) this.#misbehave();
  }

  #hasTimedOut(): boolean {
    const { connection, timeoutMs, state } = this.client;
    // Giving up on a handshake leaves it to arrive after the next one.
    if (state === 'connecting' && this.#plan.theme !== 'calm' && !this.#isFinishing && this.#random.chance(0.2))
      return true;
    if (this.#isStubborn && !this.#isFinishing) return false;
    return this.#cluster.now - connection.heardAt > (timeoutMs * 2) / 3;
  }

  #misbehave(): void {
    const random = this.#random;
    const { client } = this;
    const roll = random.below(this.#plan.theme === 'calm' ? 4 : 12);
    if (roll < 3) return this.#reconnect();
    if (roll === 3) {
      this.#isClosing = true;
      return void this.#issue({ kind: 'close' });
    }
    if (roll >= 10) return this.#leaveHandshakeBehind();
    this.#fallSilent();
    if (roll < 6) client.disconnect(roll === 4);
    else client.pings = roll === 6;
  }

  /** Often for about a timeout, to race with the expiry. */
  #fallSilent(): void {
    const timeouts = this.#random.chance(0.5) ? this.#random.between(0.9, 1.5) : this.#random.between(0.1, 2);
    this.#silentUntil = this.#cluster.now + this.client.timeoutMs * timeouts;
  }

  /** It gives up on one member at once, and that handshake arrives after the next. */
  #leaveHandshakeBehind(): void {
    const { members, world } = this.#cluster;
    const member = this.#random.pick(members);
    const route = this.#cluster.route(this.client, member);
    const delayMs = (route.delayMs = this.#random.next() * this.client.timeoutMs * 0.5);
    this.client.moveTo(member);
    route.delayMs = world.settings.networkDelayMs;
    this.#reconnect();
    if (this.#plan.theme !== 'lapses') return;
    // The member that it went on to is then slow to learn of the move.
    const { disk } = this.client.connection.member;
    world.clock.after(delayMs * 0.5, () => {
      if (this.#isFinishing || this.client.state !== 'connected' || this.#random.chance(0.5)) return;
      disk.hang('write');
      world.clock.after(this.client.timeoutMs * this.#random.next() * 2, () => disk.mend());
    });
  }

  #reconnect(): void {
    if (this.#isClosing) this.client = this.#newSession();
    if (this.#random.chance(0.3)) this.client.disconnect(false);
    this.client.moveTo(this.#random.pick(this.#cluster.members));
  }

  #newSession(): SimClient {
    const { minSessionTimeoutMs, maxSessionTimeoutMs } = this.#cluster.world.settings;
    const client = this.#cluster.newClient(Math.floor(this.#random.spread(minSessionTimeoutMs, maxSessionTimeoutMs)));
    // The first time, there is none before.
    (this.client as SimClient | undefined)?.disconnect();
    this.#isClosing = false;
    this.#watches = new WatchSet();
    this.#lastWrite = undefined;
    client.listener = (frame) => this.#received(frame);
    return client;
  }

  #received(frame: Received | 'dropped'): void {
    const { client } = this;
    if (frame === 'dropped') {
      const { process, received } = client.connection;
      const wasServed = process?.isAlive && !process.isRetiring && received.length > 0 && !this.#isClosing;
      check(this.#plan.theme !== 'calm' || !wasServed, 'failover', 'a surviving member keeps its clients', client.name);
      const chance = this.#plan.theme === 'lapses' ? 0.7 : 0.1;
      if (received.length > 0 && !this.#isFinishing && this.#random.chance(chance)) this.#fallSilent();
    } else if (frame.kind === 'event') {
      this.#watches.fired(frame.event);
    } else if (frame.kind === 'delivery') {
      this.#feed!.delivered(frame.delivery, client);
      if (client.pings && this.#random.chance(0.5)) this.#fetch();
    } else if (frame.kind === 'handshake' && client.state === 'connected') {
      this.#feed?.reconnected();
      if (this.#history.issued.size === 0) this.#issue(this.#workload.create(QUEUE, CreateMode.Persistent));
      const lists = this.#watches.lists();
      const hasAny = Object.values(lists).some((list) => list.length > 0);
      if (hasAny) this.#issue({ kind: 'setWatches', since: client.lastZxidSeen, lists });
    }
  }

  #fetch(): void {
    const fetch = this.#isClosing ? undefined : this.#feed?.nextFetch();
    if (fetch !== undefined) this.#issue(fetch);
  }

  #writeLast(): void {
    if (this.#finishedZxid < Infinity || this.#lastWrite?.isPending) return;
    this.#issue(this.#workload.create(QUEUE, CreateMode.Persistent));
    this.#lastWrite = this.#issue(this.#workload.enqueue(CreateMode.PersistentSequential));
    this.#lastWrite.onReply = ({ zxid }) => (this.#finishedZxid = zxid);
  }

  #issue(operation: Operation): Call {
    const { client } = this;
    const request = requestFor(operation);
    const isOnce = this.#hasIds && isWrite(operation) && operation.kind !== 'sync';
    const call = isOnce ? client.sendOnce(request) : client.send(request);
    this.#cluster.world.trace?.(client.name, 'asks', operation);
    this.#history.issued.set(call, { operation, client, connection: client.connection, call });
    call.onReply = (reply) => {
      if (operation.kind === 'fetch') this.#feed!.answered(reply);
      else this.#watches.answered(operation, reply.code);
    };
    return call;
  }
}
