import { requests } from '@rookery/harness';
import type { Call } from '../clients/call.js';
import type { SimClient } from '../clients/client.js';
import type { Received } from '../clients/connection.js';
import { type Operation, requestFor } from '../clients/operations.js';
import { secretOf } from '../clients/users.js';
import { WatchSet } from '../clients/watch-set.js';
import type { SimMember } from '../world/member.js';
import { Actor, type Stage } from './actor.js';

/** Such a member is, or may soon be, read-only. */
const isCutOff = ({ isUp, isReady }: SimMember): boolean => isUp && !isReady;

/**
 * Stands for a stock ZooKeeper client, and for a badly behaved one. Its requests are lost with their connection. It
 * moves at will, abandons handshakes, falls silent and comes back.
 */
export class StockActor extends Actor {
  /** Whether it accepts a member that has no quorum and serves only reads. */
  readonly #acceptsReadOnly: boolean;
  /** A stubborn one waits on a silent connection until the faults end. */
  readonly #isStubborn: boolean;
  #watches = new WatchSet();
  #isClosing = false;
  #client: SimClient;

  constructor(stage: Stage, kind: 'stock' | 'read-only') {
    super(stage, kind);
    this.#acceptsReadOnly = kind === 'read-only';
    this.#isStubborn = this.random.chance(0.3);
    this.#client = this.#newClient();
  }

  get client(): SimClient {
    return this.#client;
  }

  protected prepare(): boolean {
    const { state } = this.#client;
    this.#client.pings = true;
    if (state === 'expired' || (this.#isClosing && state === 'disconnected')) this.#replaceSession();
    if (this.#client.state === 'disconnected' || this.#hasTimedOut()) this.#reconnect();
    return this.#client.state === 'connected' && !this.#isClosing;
  }

  protected send(operation: Operation): Call {
    const client = this.#client;
    const call = client.send(requestFor(operation));
    this.stage.history.issued.set(call, { operation, client, connection: client.connection, call });
    return call;
  }

  protected misbehave(): void {
    const { random } = this;
    const { theme } = this.stage.plan;
    const client = this.#client;
    // A member answers pings even while it can answer nothing else.
    if (random.chance(theme === 'lapses' ? 0.8 : 0.2)) client.send(requests.ping());
    if (theme === 'lapses' && random.chance(0.15)) return this.#leaveHandshakeBehind();
    const seeksReadOnly = this.#acceptsReadOnly && !client.connection.isReadOnly;
    if (seeksReadOnly && this.stage.cluster.members.some(isCutOff)) return this.#reconnect();
    if (!random.chance(0.15)) return;
    const roll = random.below(theme === 'calm' ? 4 : 12);
    if (roll < 3) return this.#reconnect();
    if (roll === 3) {
      this.#isClosing = true;
      return void this.issue({ kind: 'close' });
    }
    if (roll >= 10) return this.#leaveHandshakeBehind();
    this.#fallSilent();
    if (roll < 6) client.disconnect(roll === 4);
    else client.pings = roll === 6;
  }

  #hasTimedOut(): boolean {
    const { connection, timeoutMs, state } = this.#client;
    const { cluster, plan } = this.stage;
    // A handshake that is given up can arrive after the next one.
    if (state === 'connecting' && plan.theme !== 'calm' && !this.isFinishing && this.random.chance(0.2)) return true;
    if (this.#isStubborn && !this.isFinishing) return false;
    return cluster.now - connection.heardAt > (timeoutMs * 2) / 3;
  }

  #fallSilent(): void {
    this.silentUntil = this.stage.cluster.now + this.pickSilenceMs();
  }

  /** It gives up on one member at once, and that handshake arrives after the next. */
  #leaveHandshakeBehind(): void {
    const { random } = this;
    const { cluster, plan } = this.stage;
    const { members, world } = cluster;
    const member = random.pick(members);
    const route = cluster.route(this.#client, member);
    const delayMs = (route.delayMs = random.next() * this.#client.timeoutMs * 0.5);
    this.#moveTo(member);
    route.delayMs = world.settings.networkDelayMs;
    this.#reconnect();
    if (plan.theme !== 'lapses') return;
    // The member that it went on to is then slow to learn of the move.
    const { disk } = this.#client.connection.member;
    world.clock.after(delayMs * 0.5, () => {
      if (this.isFinishing || this.#client.state !== 'connected' || random.chance(0.5)) return;
      disk.hang('write');
      world.clock.after(this.#client.timeoutMs * random.next() * 2, () => disk.mend());
    });
  }

  #reconnect(): void {
    if (this.#isClosing) this.#replaceSession();
    if (this.random.chance(0.3)) this.#client.disconnect(false);
    const { members } = this.stage.cluster;
    const cutOff = this.#acceptsReadOnly && !this.isFinishing ? members.filter(isCutOff) : [];
    this.#moveTo(this.random.pick(cutOff.length > 0 ? cutOff : members));
  }

  #moveTo(member: SimMember): void {
    this.#client.moveTo(member, { readOnly: this.#acceptsReadOnly });
  }

  #replaceSession(): void {
    this.#client.disconnect();
    this.#isClosing = false;
    this.#watches = new WatchSet();
    this.#client = this.#newClient();
  }

  #newClient(): SimClient {
    const client = this.stage.cluster.newClient(this.pickTimeoutMs(), this.user);
    client.listener = (frame) => (frame === 'dropped' ? this.#dropped() : this.#received(frame));
    return client;
  }

  #dropped(): void {
    if (!this.#isClosing) this.checkDrop();
    const chance = this.stage.plan.theme === 'lapses' ? 0.7 : 0.1;
    const wasServed = this.#client.connection.received.length > 0;
    if (wasServed && !this.isFinishing && this.random.chance(chance)) this.#fallSilent();
  }

  #received(frame: Received): void {
    const client = this.#client;
    if (frame.kind === 'handshake' && client.state === 'connected') this.#restore();
    this.heard(frame);
    if (frame.kind === 'event') {
      this.#watches.fired(frame.event);
    } else if (frame.kind === 'reply') {
      const issued = this.stage.history.issued.get(frame.call);
      if (issued !== undefined) this.#watches.answered(issued.operation, frame.call.reply!.code);
    } else if (frame.kind === 'delivery' && client.pings && !this.#isClosing && this.random.chance(0.5)) {
      this.fetch();
    }
  }

  #restore(): void {
    const client = this.#client;
    this.feed?.forgetFetch();
    if (this.user !== undefined) client.send(requests.auth('digest', secretOf(this.user)));
    const lists = this.#watches.lists();
    const hasAny = Object.values(lists).some((list) => list.length > 0);
    if (hasAny) this.issue({ kind: 'setWatches', since: client.lastZxidSeen, lists });
  }
}
