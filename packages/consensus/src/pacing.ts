import type { Zxid } from '@rookery/protocol';
import type { Entry } from './entry.js';
import type { ConsensusOptions } from './host.js';
import type { Log } from './log.js';
import type { MemberId } from './membership.js';
import type { Progress } from './progress.js';

/** Each entry costs every member a synced write, so only after a large one is the next proposed before it is applied. */
const LARGE_ENTRY_BYTES = 256 << 10;
const MAX_UNAPPLIED_ENTRIES = 3;
/** A follower that no client and no quorum waits for gets its entries this many heartbeats apart, for one write. */
const DEFERRAL_HEARTBEATS = 0.1;

interface Demand {
  hasClients: boolean;
  /** The last entry that its clients, if it has any, may be waiting for. */
  awaitedZxid: Zxid;
  lastSentAt: number;
}

/**
 * Decides when the leader proposes the next entry, and which followers can wait for theirs. It only ever delays, so
 * nothing here bears on safety: it trades a little latency that no client sees for fewer synced writes.
 */
export class Pacing {
  readonly #options: ConsensusOptions;
  readonly #log: Log;
  readonly #followers: ReadonlyMap<MemberId, Progress>;
  readonly #demands = new Map<MemberId, Demand>();
  #wasLastEntryLarge = false;

  constructor(options: ConsensusOptions, log: Log, followers: ReadonlyMap<MemberId, Progress>) {
    this.#options = options;
    this.#log = log;
    this.#followers = followers;
  }

  /** What arrives while the last entry is being committed becomes the next one. */
  get wantsEntry(): boolean {
    const log = this.#log;
    return (
      log.durableZxid === log.lastZxid && log.unappliedCount < (this.#wasLastEntryLarge ? MAX_UNAPPLIED_ENTRIES : 1)
    );
  }

  linkUp(id: MemberId): void {
    this.#demands.set(id, { hasClients: true, awaitedZxid: this.#log.lastZxid, lastSentAt: -Infinity });
  }

  setHasClients(id: MemberId, hasClients: boolean): void {
    const demand = this.#demands.get(id);
    if (demand !== undefined) demand.hasClients = hasClients;
  }

  /** `awaitedBy` names the members whose clients can tell that the entry is there, if that is not all of them. */
  proposed(entry: Entry, awaitedBy: readonly MemberId[] | undefined): void {
    this.#wasLastEntryLarge = entry.payload.length >= LARGE_ENTRY_BYTES;
    for (const [id, demand] of this.#demands) if (awaitedBy?.includes(id) ?? true) demand.awaitedZxid = entry.lastZxid;
  }

  sentEntries(id: MemberId, now: number): void {
    this.#demands.get(id)!.lastSentAt = now;
  }

  /** The time until which this follower can go without what it has yet to be told, if it can. */
  deferral(id: MemberId, follower: Progress, now: number): number | undefined {
    if (!this.#isIdle(id, follower) || follower.toldZxid >= this.#log.lastZxid) return undefined;
    const deferralEndsAt = this.#demands.get(id)!.lastSentAt + this.#options.heartbeatMs * DEFERRAL_HEARTBEATS;
    const dueAt = Math.min(deferralEndsAt, follower.heartbeatAt);
    return now < dueAt && !this.#wasLastEntryLarge && this.#canCommitWithout(id) ? dueAt : undefined;
  }

  /** Whether no client waits on its copy of the state. */
  #isIdle(id: MemberId, { toldZxid }: Progress): boolean {
    const { hasClients, awaitedZxid } = this.#demands.get(id)!;
    return !hasClients || toldZxid >= awaitedZxid;
  }

  /** Idle followers must not all count on each other, so those with lower ids make up the quorum. */
  #canCommitWithout(idleId: MemberId): boolean {
    const log = this.#log;
    return log.membership.isQuorum((id) => {
      const follower = this.#followers.get(id);
      if (follower === undefined) return id === this.#options.id;
      const takesPart =
        !this.#isIdle(id, follower) || id < idleId || (id !== idleId && follower.sentZxid === log.lastZxid);
      return takesPart && follower.isTrusted && follower.durableZxid >= log.committedZxid;
    });
  }
}
