import { epochOf, MalformedError, type Zxid } from '@rookery/protocol';
import { decodeEntry } from './entry.js';
import type { MemberId } from './log-store.js';
import type { Log } from './log.js';
import { type Ack, type Append, Type } from './messages.js';

/** A member's side of replication from one leader, over one link. */
export class Following {
  readonly leader: MemberId;
  readonly #epoch: number;
  readonly #log: Log;
  /** The log is known to equal the leader's up to here. */
  #matchedZxid: Zxid = 0;
  #committedOnceDurableZxid: Zxid = 0;
  #ackedZxid: Zxid = 0;
  #round = 0;
  #matches = true;
  #echoedAt = 0;
  #owesAck = true;
  heardAt = 0;
  /** The leader's commit point when it was first heard: what a member must apply before it is of use to clients. */
  catchUpZxid: Zxid = Infinity;

  constructor(leader: MemberId, epoch: number, log: Log) {
    this.leader = leader;
    this.#epoch = epoch;
    this.#log = log;
  }

  /** While a snapshot is being installed the log is `frozen`, and the leader is only told that it was heard. */
  receive([, , round, prevZxid, records, committedZxid, onceDurableZxid, sentAt]: Append, frozen: boolean): void {
    const log = this.#log;
    this.catchUpZxid = Math.min(this.catchUpZxid, committedZxid);
    this.#round = round;
    this.#echoedAt = sentAt ?? this.#echoedAt;
    const isInDoubt = !frozen && prevZxid <= log.committedZxid && log.isInDoubt(this.#epoch);
    if (isInDoubt && prevZxid === 0 && records.length > 0) {
      throw new MalformedError(
        "the leader's ensemble was founded empty, and this member has imported or restored data",
      );
    }
    this.#matches = frozen || (!isInDoubt && log.matches(prevZxid));
    this.#owesAck ||= sentAt !== null || !this.#matches;
    if (frozen || !this.#matches) return;
    let matchedZxid = prevZxid;
    for (const record of records) {
      const entry = decodeEntry(record);
      if (entry.prevZxid !== matchedZxid) throw new MalformedError('the entries of an append do not follow each other');
      if (!log.matches(entry.lastZxid)) log.append(entry);
      matchedZxid = entry.lastZxid;
    }
    this.#matchedZxid = Math.max(this.#matchedZxid, matchedZxid);
    this.#committedOnceDurableZxid = onceDurableZxid;
    log.commitThrough(Math.min(committedZxid, this.#matchedZxid));
  }

  /** Commits what this member's own disk completes a quorum for, and returns the answer that the leader is owed. */
  step(trusted: boolean): Ack | undefined {
    const log = this.#log;
    const durableZxid = Math.min(this.#matchedZxid, log.durableZxid);
    const reachedZxid = Math.min(this.#committedOnceDurableZxid, durableZxid);
    // An older epoch's entry can still be replaced, even when a quorum holds it.
    if (epochOf(reachedZxid) === this.#epoch) log.commitThrough(reachedZxid);
    if (!this.#owesAck && durableZxid <= this.#ackedZxid) return undefined;
    this.#owesAck = false;
    this.#ackedZxid = durableZxid;
    // To hold nothing for sure is to ask for a snapshot.
    const sureZxid = log.isInDoubt(this.#epoch) ? 0 : log.committedZxid;
    const zxid = this.#matches ? durableZxid : sureZxid;
    return [Type.Ack, this.#epoch, this.#round, this.#matches, zxid, this.#echoedAt, trusted];
  }
}
