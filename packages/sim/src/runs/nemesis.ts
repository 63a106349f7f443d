import { Membership } from '@rookery/consensus';
import type { SimCluster } from '../cluster.js';
import type { SimMember } from '../world/member.js';
import type { Observer } from '../world/world.js';
import { type FaultName, FAULTS } from './faults.js';
import type { Plan, Theme } from './plan.js';

const CHANGES: FaultName[] = ['reconfig', 'reconfig', 'reconfig', 'leader move'];
const ALL = (Object.keys(FAULTS) as FaultName[]).filter((name) => !CHANGES.includes(name));
const THEMED: Record<Exclude<Theme, 'storm'>, FaultName[]> = {
  calm: ['crash', 'power cut', 'retirement'],
  duel: ['crash', 'crash', 'crash', 'hung disk'],
  lapses: ['quick restart', 'crash', 'slow disk', 'hung disk', 'partial partition'],
};
/** Events that a fault at a random time would seldom hit, each with the chance that a fault is aimed at it. */
const AMBUSHES = Object.entries({
  leading: 0.7,
  following: 0.2,
  ballot: 0.2,
  truncation: 0.7,
  write: 0.02,
  keep: 0.1,
  install: 0.5,
  'sending a snapshot': 0.5,
  'session expired': 0.2,
  'session moved': 0.03,
});

/** Injects the faults. Each run uses only some kinds, since one kind can hide the bugs that another would show. */
export class Nemesis implements Observer {
  readonly #cluster: SimCluster;
  readonly #plan: Plan;
  readonly #kinds: FaultName[];
  readonly #ambushes: Map<string, number>;
  #isOver = false;

  constructor(cluster: SimCluster, plan: Plan) {
    const { random } = cluster.world;
    const share = random.spread(0.1, 1);
    this.#cluster = cluster;
    this.#plan = plan;
    const { theme } = plan;
    this.#kinds = theme === 'storm' ? [random.pick(ALL), ...ALL.filter(() => random.chance(share))] : THEMED[theme];
    this.#ambushes = new Map(theme === 'storm' ? AMBUSHES.filter(() => random.chance(0.3)) : []);
    if (theme === 'duel') this.#ambushes.set('leading', 0.9);
    if (theme === 'lapses') this.#ambushes.set('session moved', 0.1);
    const hiccupChance = theme === 'calm' ? 0 : theme === 'duel' ? 0.2 : random.pick([0, 0.03]);
    for (const { disk } of cluster.members) disk.hiccupChance = hiccupChance;
    this.#wait();
    if (plan.options.reconfigEnabled) this.#keepChanging();
  }

  noted(member: SimMember, what: string): void {
    const { clock, random, settings } = this.#cluster.world;
    const chance = this.#ambushes.get(what);
    if (chance === undefined || !random.chance(chance)) return;
    const isAtOnce = this.#plan.theme === 'duel' || random.chance(0.3);
    const delayMs = isAtOnce ? 0 : random.next() * 2 * (settings.diskDelayMs + settings.networkDelayMs);
    clock.after(delayMs, () => this.#strike(member));
  }

  /** Ends every fault. */
  stop(): void {
    const cluster = this.#cluster;
    this.#isOver = true;
    cluster.world.trace?.('nemesis', 'stops');
    cluster.heal();
    for (const member of cluster.members) {
      member.disk.delayMs = cluster.world.settings.diskDelayMs;
      member.disk.hiccupChance = 0;
      member.disk.mend();
      member.process?.storage.hurry();
      cluster.resume(member);
      this.#mendFile(member);
    }
    cluster.restart(...cluster.members);
  }

  /**
   * A real member's file follows each reconfig, and a simulated one's does not. That matters only to a server which was
   * removed and has lost its data, if its file names no present member: it would know nobody, and nobody would call it.
   */
  #mendFile(member: SimMember): void {
    const cluster = this.#cluster;
    const present = cluster.ledger.membership;
    if (member.disk.lastZxid > 0 || member.membership.members.some(({ id }) => present.has(id))) return;
    const own = member.membership.members.filter(({ id }) => id === member.id);
    member.rewriteFile(new Membership([...present.members, ...own]));
    cluster.crash(member);
  }

  #wait(): void {
    const cluster = this.#cluster;
    const { clock, random } = cluster.world;
    clock.after(random.next() * 2 * this.#plan.faultEveryMs, () => {
      const leader = cluster.findLeader();
      const leaderShare = this.#plan.theme === 'lapses' ? 0 : 0.4;
      if (this.#plan.theme !== 'calm')
        this.#strike(leader && random.chance(leaderShare) ? leader : random.pick(cluster.members));
      else if (leader !== undefined && cluster.members.every((member) => member.isReady)) this.#strike(leader);
      // Restarts, as a supervisor would, members that stopped by themselves or that the end of a blackout left down.
      for (const member of cluster.members) if (this.#isOver || random.chance(0.15)) cluster.restart(member);
      this.#wait();
    });
  }

  /** Changes the membership or the leader beside the faults. At times it strikes the leader in the midst of a change. */
  #keepChanging(): void {
    const cluster = this.#cluster;
    const { clock, random, settings } = cluster.world;
    clock.after(random.next() * 2 * settings.electionTimeoutMs, () => {
      if (this.#isOver) return;
      FAULTS[random.pick(CHANGES)](cluster, random.pick(cluster.members));
      const victim = cluster.findLeader();
      const delayMs = random.between(2, 12) * (settings.diskDelayMs + settings.networkDelayMs) * 0.5;
      if (victim !== undefined && random.chance(0.3)) clock.after(delayMs, () => this.#strike(victim));
      this.#keepChanging();
    });
  }

  #strike(member: SimMember): void {
    if (this.#isOver) return;
    const { world } = this.#cluster;
    const kind = world.random.pick(this.#kinds);
    member.note(`fault: ${kind}`);
    const undo = FAULTS[kind](this.#cluster, member);
    if (undo === undefined) return;
    const longest = this.#plan.theme === 'duel' ? 2 : 8;
    world.clock.after(world.settings.electionTimeoutMs * world.random.spread(0.1, longest), () => {
      world.trace?.(member.name, `end of fault: ${kind}`);
      undo();
    });
  }
}
