import type { MemberId } from '@rookery/consensus';
import type { Clock } from './clock.js';
import type { Vitals } from './messages.js';

/** The other members' latest vitals, so that any one member can show the whole ensemble. */
export class Gossip {
  readonly #heard = new Map<MemberId, { vitals: Vitals; at: number }>();
  readonly #clock: Clock;
  readonly #staleAfterMs: number;
  readonly own: () => Vitals;
  #page: string | undefined;

  constructor(clock: Clock, staleAfterMs: number, own: () => Vitals) {
    this.#clock = clock;
    this.#staleAfterMs = staleAfterMs;
    this.own = own;
  }

  get page(): string | undefined {
    return this.#page;
  }

  /** Gives the others the address of this member's status page. */
  announce(page: string): void {
    this.#page = page;
  }

  heard(id: MemberId, vitals: Vitals): void {
    this.#heard.set(id, { vitals, at: this.#clock.now() });
  }

  forget(id: MemberId): void {
    this.#heard.delete(id);
  }

  /** Undefined if the member is not linked, or has fallen silent. */
  from(id: MemberId): Vitals | undefined {
    const last = this.#heard.get(id);
    return last !== undefined && this.#clock.now() - last.at < this.#staleAfterMs ? last.vitals : undefined;
  }
}
