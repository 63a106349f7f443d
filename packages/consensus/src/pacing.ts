import type { Zxid } from '@rookery/protocol';
import type { Entry } from './entry.js';
import type { ConsensusOptions } from './host.js';
import type { Log } from './log.js';
import type { MemberId } from './membership.js';
import { MAX_UNSYNCED_BYTES, type Progress } from './progress.js';

/** Entries that are proposed and not yet committed. Their count is bounded too, since each write is checked against all. */
const MAX_UNCOMMITTED_BYTES = 16 << 20;
const MAX_UNCOMMITTED_ENTRIES = 64;
/** An entry this large is worth its own messages and syncs, so a few may follow each other at once. */
const LARGE_ENTRY_BYTES = 256 << 10;
const MAX_LARGE_ENTRIES = 3;
/**
 * Where the disks and links take less than this for a commit, the time goes to the processors. Waiting for the commit
 * then costs nothing, and makes the next entry larger.
 */
const PIPELINE_FROM_MS = 1.5;
/** Even there, an entry that takes this long is followed by the next. */
const MAX_WAIT_MS = 10;
/** Elsewhere entries are spread over the time of a commit, but this close together at least while their number allows. */
const ENTRIES_PER_COMMIT = 4;
const PREFERRED_GAP_MS = 1;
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
  #proposedAt = -Infinity;

  constructor(options: ConsensusOptions, log: Log, followers: ReadonlyMap<MemberId, Progress>) {
    this.#options = options;
    this.#log = log;
    this.#followers = followers;
  }

  /** When the next entry may be proposed, unless a commit or a sync allows it sooner. It takes all that comes until then. */
  get nextProposalAt(): number {
    const log = this.#log;
    const { unappliedCount } = log;
    if (log.weightAfter(log.durableZxid) >= MAX_UNSYNCED_BYTES) return Infinity;
    if (unappliedCount === 0) return 0;
    if (unappliedCount >= MAX_UNCOMMITTED_ENTRIES || log.weightAfter(log.appliedZxid) >= MAX_UNCOMMITTED_BYTES)
      return Infinity;
    if (this.#wasLastEntryLarge && unappliedCount < MAX_LARGE_ENTRIES) return 0;
    const commitMs = log.writeMs + this.#quorumRoundTripMs;
    if (commitMs < PIPELINE_FROM_MS) return this.#proposedAt + MAX_WAIT_MS;
    const gapMs = Math.min(commitMs / ENTRIES_PER_COMMIT, PREFERRED_GAP_MS);
    return this.#proposedAt + Math.max(gapMs, (1.5 * commitMs) / MAX_UNCOMMITTED_ENTRIES);
  }

  linkUp(id: MemberId): void {
    this.#demands.set(id, { hasClients: true, awaitedZxid: this.#log.lastZxid, lastSentAt: -Infinity });
  }

  hasClients(id: MemberId): boolean {
    return this.#demands.get(id)!.hasClients;
  }

  setHasClients(id: MemberId, hasClients: boolean): void {
    const demand = this.#demands.get(id);
    if (demand !== undefined) demand.hasClients = hasClients;
  }

  /** `awaitedBy` names the members whose clients can tell that the entry is there, if that is not all of them. */
  proposed(entry: Entry, awaitedBy: readonly MemberId[] | undefined, now: number): void {
    this.#proposedAt = now;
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

  get #quorumRoundTripMs(): number {
    const self = this.#options.id;
    return -this.#log.membership.agreed((id) =>
      id === self ? 0 : -(this.#followers.get(id)?.roundTripMs ?? Infinity),
    );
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
