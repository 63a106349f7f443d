import type { ConsensusHost } from './host.js';
import type { Ballot, MemberId } from './log-store.js';
import type { Message } from './messages.js';

/** The ballot in memory and on disk. What is said on the strength of it waits until the two agree. */
export class BallotBox {
  readonly #host: ConsensusHost;
  /** Only the newest message of a type to a member matters, which bounds this however long the disk takes. */
  readonly #held = new Map<string, [MemberId, Message]>();
  #saved: Ballot;
  ballot: Ballot;
  savingSince: number | undefined;

  constructor(host: ConsensusHost, ballot: Ballot) {
    this.#host = host;
    this.#saved = this.ballot = ballot;
  }

  get isDurable(): boolean {
    return this.#saved === this.ballot;
  }

  get isTrusted(): boolean {
    return this.ballot.standing === 'trusted';
  }

  change(changes: Partial<Ballot>): void {
    this.ballot = { ...this.ballot, ...changes };
  }

  send(to: MemberId, message: Message): void {
    if (this.isDurable) this.#host.send(to, message);
    else this.#held.set(`${to} ${message[0]}`, [to, message]);
  }

  /** Starts the next save, unless one is in flight. */
  flush(): void {
    if (this.savingSince !== undefined || this.isDurable) return;
    const { ballot } = this;
    this.savingSince = this.#host.now();
    this.#host.log.saveBallot(ballot, () => {
      this.savingSince = undefined;
      this.#saved = ballot;
      if (this.isDurable) {
        for (const [to, message] of this.#held.values()) this.#host.send(to, message);
        this.#held.clear();
      }
      this.#host.wake();
    });
  }
}
