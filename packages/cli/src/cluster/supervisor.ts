import { settlement, until } from '@rookery/local';
import { ClusterMember } from './cluster-member.js';
import type { Order } from './control.js';
import { lastLineOf } from './last-line.js';
import { type MemberPlace, memberPlan } from './layout.js';
import { type ClusterStatus, leaderOf } from './status.js';
import type { SuperUser } from './super-user.js';

/** How long an order waits for the members to settle. After that, it answers with their status as it is. */
const SETTLE_TIMEOUT_MS = 30_000;

/** Owns the members' processes. A member that ends stays down until it is restarted, so that failures can be watched. */
export class Supervisor {
  readonly #members: readonly ClusterMember[];
  readonly #superAuthFile: string | undefined;
  #stopping = false;

  constructor(places: readonly MemberPlace[], superUser: SuperUser | undefined) {
    this.#superAuthFile = superUser?.authFile;
    this.#members = places.map(
      (place) => new ClusterMember(memberPlan(place, places, superUser?.digest), place.adminPort),
    );
  }

  get stopping(): boolean {
    return this.#stopping;
  }

  async checkPortsFree(): Promise<void> {
    for (const member of this.#members) await member.checkPortsFree();
  }

  /** Resolves once every member serves, however long its data takes to load. */
  start(): Promise<ClusterStatus> {
    for (const member of this.#members) member.writeFiles();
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

  async #find(name: string): Promise<ClusterMember> {
    const id = name === 'leader' ? leaderOf(await this.status())?.id : Number(name);
    const member = this.#members.find((member) => member.id === id);
    if (member) return member;
    if (name === 'leader') throw new Error('no member leads');
    throw new Error(`there is no member ${name}; name one from 1 to ${this.#members.length}, or "leader"`);
  }

  async #startAndSettle(starting: readonly ClusterMember[], timeoutMs: number): Promise<ClusterStatus> {
    for (const member of starting) if (!this.#stopping && !member.running) member.start({ keepsFiles: true });
    const deadline = performance.now() + timeoutMs;
    const isOver = async () => {
      if (this.#stopping) return true;
      const failed = starting.find((member) => !member.running);
      if (failed)
        throw new Error(`member ${failed.id} did not start: ${lastLineOf(failed.logPath)} (see ${failed.logPath})`);
      const running = this.#members.filter((member) => member.running);
      return performance.now() > deadline || (await settlement(running, this.#members.length)) !== undefined;
    };
    await until('the members to settle', isOver, Infinity);
    return this.status();
  }
}
