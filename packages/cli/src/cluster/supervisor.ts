import { setTimeout as sleep } from 'node:timers/promises';
import type { Order } from './control.js';
import { lastLineOf } from './launch.js';
import type { MemberPlace } from './layout.js';
import { LocalMember } from './local-member.js';
import { type ClusterStatus, leaderOf, serves } from './status.js';

const POLL_MS = 100;
/** How long an order waits for the members to settle. After that, it answers with their status as it is. */
const SETTLE_TIMEOUT_MS = 30_000;

/** Owns the members' processes. A member that ends stays down until it is restarted, so that failures can be watched. */
export class Supervisor {
  readonly #members: readonly LocalMember[];
  readonly #superAuthFile: string | undefined;
  #stopping = false;

  constructor(places: readonly MemberPlace[], superAuthFile: string | undefined) {
    this.#superAuthFile = superAuthFile;
    this.#members = places.map((place) => new LocalMember(place));
  }

  get stopping(): boolean {
    return this.#stopping;
  }

  async checkPortsFree(): Promise<void> {
    for (const member of this.#members) await member.checkPortsFree();
  }

  /** Resolves once every member serves, however long its data takes to load. */
  start(): Promise<ClusterStatus> {
    return this.#startAndSettle(this.#members, Infinity);
  }

  async status(): Promise<ClusterStatus> {
    const members = await Promise.all(this.#members.map((member) => member.status()));
    return {
      connectString: members.map(({ address }) => address).join(','),
      superAuthFile: this.#superAuthFile,
      members,
    };
  }

  async stop(): Promise<void> {
    this.#stopping = true;
    await Promise.all(this.#members.map((member) => member.end('SIGTERM')));
  }

  async obey(order: Order): Promise<ClusterStatus> {
    if (order.verb === 'stop') await this.stop();
    if (!('member' in order)) return this.status();
    const member = await this.#find(order.member);
    await member.end(order.verb === 'kill' ? 'SIGKILL' : 'SIGTERM');
    if (order.verb === 'kill') return this.#startAndSettle([], SETTLE_TIMEOUT_MS);
    await member.checkPortsFree();
    return this.#startAndSettle([member], SETTLE_TIMEOUT_MS);
  }

  async #find(name: string): Promise<LocalMember> {
    const id = name === 'leader' ? leaderOf(await this.status())?.id : Number(name);
    const member = this.#members.find((member) => member.id === id);
    if (member) return member;
    if (name === 'leader') throw new Error('no member leads');
    throw new Error(`there is no member ${name}; name one from 1 to ${this.#members.length}, or "leader"`);
  }

  async #startAndSettle(starting: readonly LocalMember[], timeoutMs: number): Promise<ClusterStatus> {
    if (!this.#stopping) for (const member of starting) member.start();
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      const status = await this.status();
      if (this.#stopping) return status;
      const failed = starting.find((member) => !member.running);
      if (failed)
        throw new Error(`member ${failed.id} did not start: ${lastLineOf(failed.logPath)} (see ${failed.logPath})`);
      if (isSettled(status) || performance.now() > deadline) return status;
      await sleep(POLL_MS);
    }
  }
}

/** Every running member serves under a leader, or too few run for that to happen. */
function isSettled(status: ClusterStatus): boolean {
  const running = status.members.filter(({ pid }) => pid !== null);
  return running.length <= status.members.length / 2 || (running.every(serves) && leaderOf(status) !== undefined);
}
