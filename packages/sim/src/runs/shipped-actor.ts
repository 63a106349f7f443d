import type { SessionKey } from '@rookery/client/internal';
import type { Call } from '../clients/call.js';
import type { Received } from '../clients/connection.js';
import type { Operation } from '../clients/operations.js';
import type { ShippedClient } from '../clients/shipped-client.js';
import { Actor, type Stage } from './actor.js';

/** It stops making requests while this many wait, or any while it has no connection, as one that awaits them would. */
const MAX_PENDING = 8;

/** An application on the client that ships. The client cannot be told to misbehave, so its network is harmed instead. */
export class ShippedActor extends Actor {
  #client: ShippedClient;

  constructor(stage: Stage) {
    super(stage, 'shipped');
    this.#client = this.#newClient();
  }

  get client(): ShippedClient {
    return this.#client;
  }

  protected prepare(): boolean {
    if (this.#client.hasEnded) this.#client = this.#newClient();
    const { isOver, isConnected, pendingCount } = this.#client;
    return !isOver && pendingCount < (isConnected ? MAX_PENDING : 1);
  }

  protected send(operation: Operation): Call {
    return this.#client.submit(operation.kind === 'multi' ? { ...operation, omitsStats: true } : operation);
  }

  protected misbehave(): void {
    const { random } = this;
    const { cluster, plan } = this.stage;
    const { clock, settings } = cluster.world;
    const client = this.#client;
    if (!client.isConnected || !random.chance(plan.theme === 'lapses' ? 0.3 : 0.2)) return;
    const roll = random.below(plan.theme === 'calm' ? 7 : 12);
    if (roll === 0) return client.close();
    // The burst is then caught anywhere between its sending and its replies.
    clock.after(random.next() * 4 * (settings.networkDelayMs + settings.diskDelayMs), () => {
      // A handshake that is given up may arrive late and take the session from its next connection, which is not calm.
      if (this.isFinishing || (plan.theme === 'calm' && !client.isConnected)) return;
      if (roll < 5) client.reset(random.chance(0.7));
      else if (roll < 7) this.#restart(client);
      else if (roll < 9) this.#cutOff(client);
      else this.#leaveHandshakeBehind(client);
    });
  }

  /** Its process is killed. The next one may resume the session, while writes of the last are still on their way. */
  #restart(client: ShippedClient): void {
    if (client.isOver) return;
    client.abandon();
    if (this.random.chance(0.7)) this.#client = this.#newClient(client.key, client.timeoutMs);
  }

  /** From every member, in one direction or both. */
  #cutOff(client: ShippedClient): void {
    const { cluster } = this.stage;
    const outward = cluster.members.map((member) => cluster.route(client, member));
    const inward = cluster.members.map((member) => cluster.route(member, client));
    const routes = this.random.pick([outward, inward, [...outward, ...inward]]);
    for (const route of routes) route.cut();
    cluster.world.clock.after(this.pickSilenceMs() * 0.7, () => routes.forEach((route) => route.mend()));
  }

  /** Its next handshake is so slow that the client may give up on it, and then it arrives after a later one. */
  #leaveHandshakeBehind(client: ShippedClient): void {
    const { cluster } = this.stage;
    const { clock, settings } = cluster.world;
    const routes = cluster.members.map((member) => cluster.route(client, member));
    for (const route of routes) route.delayMs = client.timeoutMs * this.random.between(0.2, 0.6);
    client.reset(this.random.chance(0.5));
    clock.after(client.timeoutMs / 8, () => routes.forEach((route) => (route.delayMs = settings.networkDelayMs)));
  }

  #newClient(session?: SessionKey, timeoutMs = this.pickTimeoutMs()): ShippedClient {
    const { cluster, history } = this.stage;
    const client = cluster.newShippedClient({ timeoutMs, user: this.user, session }, history);
    client.listener = (frame) => this.#received(frame);
    this.feed?.forgetFetch();
    return client;
  }

  #received(frame: Received | 'dropped'): void {
    if (this.#client.isOver) return;
    if (frame === 'dropped') return this.checkDrop();
    // The client sends an unanswered fetch again, but one that was accepted has ended with its connection.
    if (frame.kind === 'handshake' && this.feed?.awaitsDelivery) this.feed.forgetFetch();
    this.heard(frame);
    if (frame.kind === 'delivery' && this.random.chance(0.5)) this.fetch();
  }
}
