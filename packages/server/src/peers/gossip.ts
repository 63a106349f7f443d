import { is, listOf, type MessageOf, type MessageTable, optional, record } from '@rookery/codec';
import type { MemberId } from '@rookery/consensus';

const { natural, number, string } = is;

/** Codes from 64 belong to the link. The replica never sees these messages. */
export const GOSSIP_MESSAGES = {
  /** What a member says of itself each time that it keeps a link alive. It is only shown: nothing is decided by it. */
  vitals: {
    code: 64,
    since: 2,
    fields: {
      role: string,
      /** Its status page's address, if others can reach that. */
      page: optional(string),
      appliedZxid: natural,
      connections: natural,
      /** When it read the counters that follow. */
      uptimeMs: number,
      requests: natural,
      commits: natural,
      commitSumMs: number,
      /** Empty unless it leads. */
      lags: listOf(record("a follower's lag", { member: natural, txns: natural })),
    },
  },
} as const satisfies MessageTable;

export type Vitals = MessageOf<typeof GOSSIP_MESSAGES>;

/** The other members' latest vitals, so that any one member can show the whole ensemble. */
export class Gossip {
  readonly #heard = new Map<MemberId, { vitals: Vitals; at: number }>();
  readonly #staleAfterMs: number;
  readonly own: () => Vitals;
  #page: string | undefined;

  constructor(staleAfterMs: number, own: () => Vitals) {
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
    this.#heard.set(id, { vitals, at: performance.now() });
  }

  forget(id: MemberId): void {
    this.#heard.delete(id);
  }

  /** Undefined if the member is not linked, or has fallen silent. */
  from(id: MemberId): Vitals | undefined {
    const last = this.#heard.get(id);
    return last !== undefined && performance.now() - last.at < this.#staleAfterMs ? last.vitals : undefined;
  }
}
