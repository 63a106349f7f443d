import type { SimProcess } from '../world/process.js';
import { electorates } from '../world/roles.js';
import type { ServerSocket } from '../world/socket.js';
import type { Observer, World } from '../world/world.js';
import { check } from './violation.js';

interface Contact {
  readonly heardAt: Map<number, number>;
  /** The latest time by which, while leading, it had heard from a quorum. */
  ledAt: number;
  /** The latest `ledAt` that any other process had when this one heard from it. */
  toldAt: number;
}

/** The latest time since which a majority of the voters has been heard from. */
function majorityAt(voters: readonly number[], heardAt: (id: number) => number): number {
  let latest = 0;
  for (const id of voters) {
    const at = heardAt(id);
    if (at <= latest) continue;
    let count = 0;
    for (const other of voters) if (heardAt(other) >= at) count++;
    if (count * 2 > voters.length) latest = at;
  }
  return latest;
}

/** A member that is cut off from the quorum keeps no connection for more than a third of its session's timeout. */
export class LeaseCheck implements Observer {
  readonly #world: World;
  readonly #contacts = new Map<SimProcess, Contact>();
  /** A member checks its connections' leases twice in a heartbeat, so it may be up to a heartbeat late. */
  readonly #slackMs: number;

  constructor(world: World) {
    this.#world = world;
    this.#slackMs = world.settings.heartbeatMs;
  }

  heard(process: SimProcess, from: SimProcess): void {
    const contact = this.#contact(process);
    contact.heardAt.set(from.member.id, this.#world.clock.now);
    contact.toldAt = Math.max(contact.toldAt, this.#contact(from).ledAt);
    this.#updateLeader(process, contact);
  }

  stepped(process: SimProcess): void {
    for (const socket of process.sockets) this.served(process, socket);
  }

  served(process: SimProcess, { connection, greetedAt, isReadOnly }: ServerSocket): void {
    // Its client has been told that this connection does not keep its session alive.
    if (isReadOnly) return;
    if (connection?.timeoutMs === undefined || connection.isClosed) return;
    const contact = this.#contact(process);
    const { voters } = process.replica.consensus.membership;
    // A lone voter is a quorum by itself. The time is noted, because a reconfig may add another voter at any moment.
    if (voters.length === 1 && voters[0] === process.member.id) {
      return this.#updateLeader(process, contact);
    }
    const since = this.#world.clock.now - connection.timeoutMs / 3 - this.#slackMs;
    if (greetedAt >= since || contact.toldAt >= since || contact.ledAt >= since) return;
    this.#updateLeader(process, contact);
    check(contact.ledAt >= since, 'lease', 'a member that is cut off drops its clients', process.member.name);
  }

  #updateLeader({ member, replica }: SimProcess, contact: Contact): void {
    if (replica.consensus.leadership === undefined) return;
    const heardAt = (id: number): number => (id === member.id ? this.#world.clock.now : (contact.heardAt.get(id) ?? 0));
    let ledAt = Infinity;
    for (const voters of electorates(replica.consensus.membership))
      ledAt = Math.min(ledAt, majorityAt(voters, heardAt));
    contact.ledAt = Math.max(contact.ledAt, ledAt);
  }

  #contact(process: SimProcess): Contact {
    let contact = this.#contacts.get(process);
    if (contact === undefined) this.#contacts.set(process, (contact = { heardAt: new Map(), ledAt: 0, toldAt: 0 }));
    return contact;
  }
}
