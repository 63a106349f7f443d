import { is, type Shape } from '@rookery/codec';
import type { MemberId } from '@rookery/consensus';
import type { Zxid } from '@rookery/protocol';

/** Apart from the types of consensus and of the replica, which never see this message. */
export const VITALS = 64;

/** What a member says of itself each time that it keeps a link alive. It is only shown: nothing is decided by it. */
export type Vitals = [
  type: typeof VITALS,
  role: string,
  /** Its status page's address, if others can reach that. */
  page: string | null,
  appliedZxid: Zxid,
  connections: number,
  /** When it read the counters that follow. */
  uptimeMs: number,
  requests: number,
  commits: number,
  commitSumMs: number,
  /** Empty unless it leads. */
  lags: [member: MemberId, txns: number][],
];

const { natural, number, string } = is;

export const vitalsShape: Shape<Vitals> = is.tuple(
  is.oneOf(VITALS),
  string,
  is.nullable(string),
  natural,
  natural,
  number,
  natural,
  natural,
  number,
  is.list(is.tuple(natural, natural)),
);

/** The other members' latest vitals, so that any one member can show the whole ensemble. */
export class Gossip {
  readonly #heard = new Map<MemberId, { vitals: Vitals; at: number }>();
  readonly #staleAfterMs: number;
  readonly own: () => Vitals;
  page: string | null = null;

  constructor(staleAfterMs: number, own: () => Vitals) {
    this.#staleAfterMs = staleAfterMs;
    this.own = own;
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
