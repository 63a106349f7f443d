import type { BurstLedger } from './burst.js';
import type { Connection } from './connection.js';
import type { UnsentBudget } from './unsent-budget.js';

/** A step sends this much, then lets heartbeats and requests through. */
const BYTES_PER_STEP = 8 << 20;
/** A write to a socket costs about as much as this many bytes more. */
const BYTES_PER_WRITE = 2 << 10;
/**
 * A connection gets this much in its turn, and more only once the network has taken it. It is no less than a socket's
 * high-water mark, so a drain is sure to follow.
 */
const PIECE_BYTES = 64 << 10;

/** Takes what connections are owed to their sockets, in turns, and no faster than each client reads. */
export class FanOut {
  readonly #ledger: BurstLedger;
  readonly #unsent: UnsentBudget;
  readonly #open: ReadonlySet<Connection>;
  readonly #ready = new Set<Connection>();
  /** These wait for the member to have room. */
  readonly #parked = new Set<Connection>();
  #leftBytes = BYTES_PER_STEP;

  constructor(ledger: BurstLedger, unsent: UnsentBudget, open: ReadonlySet<Connection>) {
    this.#ledger = ledger;
    this.#unsent = unsent;
    this.#open = open;
  }

  /** Whether the last step ran out before the clients did. One that does not read never makes this so. */
  get isBusy(): boolean {
    return this.#leftBytes <= 0;
  }

  add(connection: Connection): void {
    this.#ready.add(connection);
  }

  remove(connection: Connection): void {
    this.#ready.delete(connection);
    this.#parked.delete(connection);
  }

  /** Call it only while no shared burst can grow. It may close any connection. */
  step(): void {
    this.#leftBytes = BYTES_PER_STEP;
    if (this.#parked.size > 0 && !this.#unsent.isFull) {
      for (const connection of this.#parked) this.#ready.add(connection);
      this.#parked.clear();
    }
    for (const connection of this.#ready) {
      if (this.isBusy) break;
      this.#ready.delete(connection);
      this.#serve(connection);
    }
    if (this.#ledger.isExceeded) this.#dropMostOwed();
  }

  /** Sends a closed connection the start of what it is owed, or all of it if the step can afford that. */
  finish({ output }: Connection): void {
    if (!output.isBehind) return;
    if (!this.#unsent.isFull) this.#leftBytes -= output.sendOwed(Math.max(this.#leftBytes, BYTES_PER_WRITE));
    output.forgetOwed();
  }

  #serve(connection: Connection): void {
    const { output } = connection;
    if (output.isOwedTooManyEvents()) return output.drop('it does not read its watch events');
    // A little takes less memory in the socket than it does as many small bursts, so only a lot waits.
    if (output.countOwedBytes() > PIECE_BYTES) {
      if (output.heldBytes >= PIECE_BYTES) return;
      if (this.#unsent.isFull) return void this.#parked.add(connection);
    }
    // Its own frames go all at once after the last shared event. In pieces, a client that keeps asking would stay
    // behind, and applying would wait for it for ever.
    this.#leftBytes -= BYTES_PER_WRITE + output.sendOwed(output.isOwedSharedEvents() ? PIECE_BYTES : Infinity);
    if (output.isBehind) {
      output.flush();
      this.#ready.add(connection);
    }
    connection.resumeSoon();
  }

  #dropMostOwed(): void {
    const outputs = [...this.#open].map(({ output }) => output);
    for (const output of outputs.toSorted((one, other) => other.countOwedBytes() - one.countOwedBytes())) {
      if (!this.#ledger.isExceeded || !output.isBehind) return;
      output.drop("this member's memory for events ran out, and it was owed the most");
    }
  }
}
