import { epochOf, invariant, MalformedError, type Zxid } from '@rookery/protocol';
import { decodeEntry } from './entry.js';
import type { ConsensusOptions } from './host.js';
import type { Log } from './log.js';
import type { MemberId } from './membership.js';
import type { Ack, Append } from './messages.js';
import { MAX_UNSYNCED_BYTES } from './progress.js';

/** A member's side of replication from one leader, over one link. */
export class Following {
  readonly leader: MemberId;
  readonly #epoch: number;
  readonly #log: Log;
  readonly #newestVersion: number;
  readonly #heartbeatMs: number;
  /** The log is known to equal the leader's up to here. */
  #matchedZxid: Zxid = 0;
  #committedOnceDurableZxid: Zxid = 0;
  #ackedZxid: Zxid = 0;
  #catchUpZxid: Zxid = Infinity;
  #leaderCommittedZxid: Zxid = 0;
  #round = 0;
  #matches = true;
  #echoedAt = 0;
  #heardAt = 0;
  #owesAck = true;
  #ackedAt = 0;

  constructor(leader: MemberId, epoch: number, log: Log, options: Pick<ConsensusOptions, 'versions' | 'heartbeatMs'>) {
    this.leader = leader;
    this.#epoch = epoch;
    this.#log = log;
    this.#newestVersion = options.versions.newest;
    this.#heartbeatMs = options.heartbeatMs;
  }

  get heardAt(): number {
    return this.#heardAt;
  }

  /** The leader's commit point when it was first heard: what a member must apply before it is of use to clients. */
  get catchUpZxid(): Zxid {
    return this.#catchUpZxid;
  }

  get leaderCommittedZxid(): Zxid {
    return this.#leaderCommittedZxid;
  }

  /** Heartbeats may be waiting behind what was heard, and the leader must not take this member for silent meanwhile. */
  heard(now: number): void {
    this.#heardAt = now;
    this.#owesAck ||= now - this.#ackedAt > 2 * this.#heartbeatMs;
  }

  /** Throws `MalformedError` or `NewerFormatError` on an entry that it cannot take, and stores nothing of that entry. */
  receive(append: Append, now: number): void {
    const { prevZxid, entries, committedZxid, sentAt } = append;
    const log = this.#log;
    this.heard(now);
    this.#catchUpZxid = Math.min(this.#catchUpZxid, committedZxid);
    this.#leaderCommittedZxid = committedZxid;
    this.#round = append.round;
    this.#echoedAt = sentAt ?? this.#echoedAt;

    // While a snapshot is being installed, the leader is only told that it was heard. So it is while the disk is far
    // behind: a leader limits what it sends, but counts afresh on each link.
    const takesNothing = log.isFrozen || log.weightAfter(log.durableZxid) >= MAX_UNSYNCED_BYTES;
    const isInDoubt = !takesNothing && prevZxid <= log.committedZxid && log.isInDoubt(this.#epoch);
    if (isInDoubt && prevZxid === 0 && entries.length > 0) {
      throw new MalformedError(
        "the leader's ensemble was founded empty, and this member has imported or restored data",
      );
    }
    this.#matches = takesNothing || (!isInDoubt && log.matches(prevZxid));
    this.#owesAck ||= sentAt !== undefined || !this.#matches;
    if (takesNothing && !log.isFrozen) log.commitThrough(Math.min(committedZxid, this.#matchedZxid));
    if (takesNothing || !this.#matches) return;

    let matchedZxid = prevZxid;
    for (const bytes of entries) {
      const entry = decodeEntry(bytes, this.#newestVersion);
      if (entry.prevZxid !== matchedZxid) throw new MalformedError('the entries of an append do not follow each other');
      invariant(epochOf(entry.lastZxid) <= this.#epoch, 'a leader holds no entry of a later epoch');
      if (!log.matches(entry.lastZxid)) log.append(entry);
      matchedZxid = entry.lastZxid;
    }
    this.#matchedZxid = Math.max(this.#matchedZxid, matchedZxid);
    this.#committedOnceDurableZxid = append.committedOnceDurableZxid;
    // Past the match, this log may still hold entries of an earlier leader, which the commit point does not cover.
    log.commitThrough(Math.min(committedZxid, this.#matchedZxid));
  }

  /** Commits what this member's own disk completes a quorum for, and returns the answer that the leader is owed. */
  step(isTrusted: boolean): Ack | undefined {
    const log = this.#log;
    const durableZxid = Math.min(this.#matchedZxid, log.durableZxid);
    const reachedZxid = Math.min(this.#committedOnceDurableZxid, durableZxid);
    // An older epoch's entry can still be replaced, even when a quorum holds it (Raft, figure 8).
    if (epochOf(reachedZxid) === this.#epoch) log.commitThrough(reachedZxid);
    if (!this.#owesAck && durableZxid <= this.#ackedZxid) return undefined;
    this.#owesAck = false;
    this.#ackedAt = this.#heardAt;
    this.#ackedZxid = durableZxid;

    // A member whose starting state may not be the leader's names zxid 0, so that the leader sends its snapshot.
    const resendAfterZxid = log.isInDoubt(this.#epoch) ? 0 : log.committedZxid;
    return {
      type: 'ack',
      epoch: this.#epoch,
      round: this.#round,
      matches: this.#matches,
      zxid: this.#matches ? durableZxid : resendAfterZxid,
      echoedAt: this.#echoedAt,
      isTrusted,
    };
  }
}
