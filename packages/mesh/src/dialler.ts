import type { MemberId } from '@rookery/consensus';
import { type Clock, repeat } from './clock.js';

const REDIAL_MS = 50;
/** After this many failures in a row it calls less often, which spares the name server. */
const EAGER_ATTEMPTS = 40;
const SLOW_REDIAL_MS = 250;
/** Of two members, the higher id calls. The lower one calls only after this long, in case the other does not know of it. */
const LOWER_ID_WAIT_MS = 500;

export interface DiallerHost {
  peers(): Iterable<MemberId>;
  isLinkedTo(id: MemberId): boolean;
  /** Calls `ended` once the attempt has failed or its link has closed. */
  dial(id: MemberId, attempt: number, ended: () => void): void;
}

interface Schedule {
  dueAt: number;
  /** Since the two were last linked. */
  attempts: number;
  /** Whether this member's last call is still being made, or is the link in use. */
  isCalling: boolean;
}

/** Decides when to call each member. It asks for the list each time, and so follows changes of membership. */
export class Dialler {
  readonly #self: MemberId;
  readonly #clock: Clock;
  readonly #host: DiallerHost;
  readonly #schedules = new Map<MemberId, Schedule>();
  readonly stop: () => void;

  constructor(self: MemberId, clock: Clock, host: DiallerHost) {
    this.#self = self;
    this.#clock = clock;
    this.#host = host;
    this.stop = repeat(clock, REDIAL_MS, () => this.#dialDue());
    this.#dialDue();
  }

  #dialDue(): void {
    const now = this.#clock.now();
    for (const id of this.#host.peers()) {
      const waitMs = id < this.#self ? 0 : LOWER_ID_WAIT_MS;
      let schedule = this.#schedules.get(id);
      if (schedule === undefined) {
        schedule = { dueAt: now + waitMs, attempts: 0, isCalling: false };
        this.#schedules.set(id, schedule);
      }
      if (this.#host.isLinkedTo(id)) {
        schedule.attempts = 0;
        schedule.dueAt = now + waitMs;
      } else if (!schedule.isCalling && now >= schedule.dueAt) {
        this.#dial(id, schedule, waitMs);
      }
    }
  }

  #dial(id: MemberId, schedule: Schedule, waitMs: number): void {
    schedule.isCalling = true;
    this.#host.dial(id, schedule.attempts++, () => {
      schedule.isCalling = false;
      schedule.dueAt = this.#clock.now() + Math.max(waitMs, schedule.attempts > EAGER_ATTEMPTS ? SLOW_REDIAL_MS : 0);
    });
  }
}
