import { type Address, formatAddress } from '../connect-string.js';
import type { ClientHost, Timer } from './host.js';

export const FIRST_PAUSE_MS = 20;

export interface DialerOwner {
  /** How long one attempt, or the resolution of one name, may take. */
  attemptMs(): number;
  /** The longest pause between two rounds. */
  maxPauseMs(): number;
  /** Starts to connect. If that fails, the owner calls `failed`. */
  attempt(address: Address, name: string): void;
  /** Every address has been tried once more. The owner may call `stop`. */
  roundFailed(): void;
}

/** Chooses where to connect next. It tries each address of each host in turn, and pauses longer after each round. */
export class Dialer {
  readonly #host: ClientHost;
  readonly #owner: DialerOwner;
  /** In the order of trying: one that has been tried moves to the back. */
  readonly #members: Address[];
  /** Why each address last failed. */
  readonly #failures = new Map<string, string>();
  #membersLeftInRound = 0;
  /** The IP addresses of the current member that have yet to be tried. One name may stand for a whole ensemble. */
  #untried: string[] = [];
  /** What the current attempt is called in `#failures`. */
  #label = '';
  #pauseMs = FIRST_PAUSE_MS;
  #timer: Timer | undefined;
  #isStopped = false;

  constructor(host: ClientHost, members: readonly Address[], owner: DialerOwner) {
    this.#host = host;
    this.#owner = owner;
    this.#members = this.#shuffled(members);
  }

  /** Each address, with the reason why it last failed. */
  get report(): string {
    const failed = [...this.#failures].map(([name, why]) => `${name} (${why})`);
    const silent = this.#members
      .map(formatAddress)
      .filter((name) => !failed.some((text) => text.startsWith(`${name} `)));
    return [...failed, ...silent.map((name) => `${name} (no answer)`)].sort().join(', ');
  }

  start(delayMs: number): void {
    this.#pauseMs = FIRST_PAUSE_MS;
    this.#startRound(delayMs);
  }

  failed(reason: NodeJS.ErrnoException): void {
    this.#failures.set(this.#label, reason.syscall === undefined ? reason.message : String(reason.code));
    this.#tryNext();
  }

  /** It cannot be started again. */
  stop(): void {
    this.#isStopped = true;
    this.#timer?.cancel();
  }

  #startRound(delayMs: number): void {
    if (this.#isStopped) return;
    this.#membersLeftInRound = this.#members.length;
    this.#untried = [];
    if (delayMs === 0) this.#tryNext();
    else this.#timer = this.#host.after(delayMs, () => this.#tryNext());
  }

  #tryNext(): void {
    if (this.#isStopped) return;
    const ip = this.#untried.shift();
    if (ip !== undefined) return this.#attempt(this.#members.at(-1)!, ip);
    if (this.#membersLeftInRound-- > 0) return this.#resolveNextMember();
    this.#owner.roundFailed();
    const pauseMs = Math.min(this.#pauseMs, this.#owner.maxPauseMs());
    this.#pauseMs = pauseMs * 2;
    this.#startRound(pauseMs * (0.5 + this.#host.random() / 2));
  }

  #attempt(member: Address, ip: string): void {
    this.#label = ip === member.host ? formatAddress(member) : `${formatAddress(member)} at ${ip}`;
    this.#owner.attempt({ host: ip, port: member.port }, member.host);
  }

  #resolveNextMember(): void {
    const member = this.#members.shift()!;
    this.#members.push(member);
    this.#label = formatAddress(member);
    let isOver = false;
    const finish = (found: readonly string[] | Error): void => {
      if (isOver) return;
      isOver = true;
      this.#timer?.cancel();
      if ('message' in found) return this.failed(found);
      this.#untried = this.#shuffled(found);
      this.#tryNext();
    };
    this.#timer = this.#host.after(this.#owner.attemptMs(), () =>
      finish(new Error('the name did not resolve in time')),
    );
    this.#host.resolve(member.host, finish);
  }

  #shuffled<T>(items: readonly T[]): T[] {
    const keyed = items.map((item) => ({ item, key: this.#host.random() }));
    return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
  }
}
