import { invariant } from '@rookery/protocol';
import type { ConsensusHost } from './host.js';
import type { Ballot, DataStatus } from './log-store.js';
import type { MemberId } from './membership.js';
import type { Message } from './messages.js';

type Host = Pick<ConsensusHost, 'log' | 'now' | 'send' | 'wake'>;

/**
 * Raft's persistent state other than the log: the epoch and the vote. They change in memory at once, and a message that
 * depends on them waits until they are on disk. Otherwise a member that restarted could vote twice in one epoch.
 */
export class PersistentState {
  readonly #host: Host;
  /** Only the newest message of a type to a member matters, which bounds this however long the disk takes. */
  readonly #held = new Map<string, [MemberId, Message]>();
  #ballot: Ballot;
  #saved: Ballot;
  #savingSince: number | undefined;

  constructor(host: Host, ballot: Ballot) {
    this.#host = host;
    this.#saved = this.#ballot = ballot;
  }

  get epoch(): number {
    return this.#ballot.epoch;
  }

  get votedFor(): MemberId | null {
    return this.#ballot.votedFor;
  }

  get dataStatus(): DataStatus {
    return this.#ballot.dataStatus;
  }

  get isTrusted(): boolean {
    return this.dataStatus === 'trusted';
  }

  get isDurable(): boolean {
    return this.#saved === this.#ballot;
  }

  get savingSince(): number | undefined {
    return this.#savingSince;
  }

  enterEpoch(epoch: number): void {
    invariant(epoch > this.epoch, 'the epoch only rises');
    this.#ballot = { ...this.#ballot, epoch, votedFor: null };
  }

  /** A member that may vote is trusted from then on: it has founded the ensemble, or a leader has admitted it. */
  voteFor(id: MemberId): void {
    if (this.isTrusted && this.votedFor === id) return;
    invariant(!this.isTrusted || this.votedFor === null, 'a member votes once in an epoch');
    this.#ballot = { ...this.#ballot, votedFor: id, dataStatus: 'trusted' };
  }

  sendOnceDurable(to: MemberId, message: Message): void {
    if (this.isDurable) this.#host.send(to, message);
    else this.#held.set(`${to} ${message.type}`, [to, message]);
  }

  /** Starts the next save, unless one is in flight. */
  flush(): void {
    if (this.#savingSince !== undefined || this.isDurable) return;
    const ballot = this.#ballot;
    this.#savingSince = this.#host.now();
    this.#host.log.saveBallot(ballot, () => {
      this.#savingSince = undefined;
      this.#saved = ballot;
      if (this.isDurable) {
        for (const [to, message] of this.#held.values()) this.#host.send(to, message);
        this.#held.clear();
      }
      this.#host.wake();
    });
  }
}
