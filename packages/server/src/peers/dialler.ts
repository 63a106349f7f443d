import type { MemberId } from '@rookery/consensus';
import type { Address } from '../config/server-config.js';

const REDIAL_MS = 50;
/** After this many failures in a row it calls less often, which spares the name server. */
const EAGER_ATTEMPTS = 40;
const PATIENT_REDIAL_MS = 250;
/** A member with a lower id calls only when the other seems not to know of it. */
const RESERVE_DIAL_MS = 500;

export interface Dialled {
  /** Where each other member can be reached now. */
  wanted(): ReadonlyMap<MemberId, { readonly addresses: readonly Address[] }>;
  isLinkedTo(id: MemberId): boolean;
  /** Calls `ended` once the attempt has failed or its link has closed. */
  dial(id: MemberId, address: Address, ended: () => void): void;
}

/** Decides whom to call and when. The list is asked for anew each time, so it follows changes of membership. */
export class Dialler {
  readonly #self: MemberId;
  readonly #mesh: Dialled;
  /** When each unlinked member may next be called; never, during a call. */
  readonly #calls = new Map<MemberId, { dueAt: number; attempts: number }>();
  readonly #timer = setInterval(() => this.#dialDue(), REDIAL_MS);

  constructor(self: MemberId, mesh: Dialled) {
    this.#self = self;
    this.#mesh = mesh;
    this.#dialDue();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #dialDue(): void {
    const now = performance.now();
    for (const [id, { addresses }] of this.#mesh.wanted()) {
      const waitMs = id < this.#self ? 0 : RESERVE_DIAL_MS;
      const call = this.#calls.get(id) ?? { dueAt: now + waitMs, attempts: 0 };
      this.#calls.set(id, call);
      if (this.#mesh.isLinkedTo(id)) call.attempts = 0;
      if (call.dueAt === Infinity) continue;
      if (this.#mesh.isLinkedTo(id)) {
        call.dueAt = now + waitMs;
      } else if (now >= call.dueAt && addresses.length > 0) {
        call.dueAt = Infinity;
        this.#mesh.dial(
          id,
          addresses[call.attempts++ % addresses.length]!,
          () =>
            (call.dueAt = performance.now() + Math.max(waitMs, call.attempts > EAGER_ATTEMPTS ? PATIENT_REDIAL_MS : 0)),
        );
      }
    }
  }
}
