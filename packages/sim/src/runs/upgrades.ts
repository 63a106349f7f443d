import { SUPPORTED_VERSIONS, type VersionRange } from '@rookery/codec';
import { check } from '../checks/violation.js';
import type { SimCluster } from '../cluster.js';
import type { SimMember } from '../world/member.js';
import type { SimProcess } from '../world/process.js';
import type { Observer } from '../world/world.js';
import { raiseVersion } from './administration.js';

/** A release that exists only here. It can run at today's ensemble version, and at the one after. */
export const NEXT_RELEASE: VersionRange = { oldest: SUPPORTED_VERSIONS.newest, newest: SUPPORTED_VERSIONS.newest + 1 };

/** An operator who upgrades members, rolls them back and raises the ensemble version, in any order and amid the faults. */
export class Upgrades implements Observer {
  readonly #cluster: SimCluster;
  readonly #everUpgraded = new Set<SimMember>();
  #hasAskedToRaise = false;
  #isOver = false;

  constructor(cluster: SimCluster) {
    this.#cluster = cluster;
    for (const member of cluster.members) if (cluster.world.random.chance(0.4)) this.#install(member, NEXT_RELEASE);
    this.#wait();
  }

  stepped({ member, replica }: SimProcess): void {
    const { log, leadership } = replica.consensus;
    check(
      log.version <= replica.versions.newest,
      'versions',
      'a member holds nothing that its release cannot read',
      member.name,
    );
    const { committed } = this.#cluster.ledger;
    const foundingVersion = committed[0]?.entry.version;
    if (leadership === undefined || log.lastZxid === leadership.openingZxid) return;
    if (foundingVersion === undefined || log.version <= foundingVersion || log.version === log.appliedVersion) return;
    check(this.#hasAskedToRaise, 'versions', 'only an operator raises the version');
    const isSupported = log.membership.members.every(({ id }) => this.#everUpgraded.has(this.#cluster.member(id)));
    check(isSupported, 'versions', 'the version is raised only once every member has supported it');
  }

  /** A member that was rolled back too late is shut out, so the run ends with it upgraded again. */
  stop(): void {
    const { members } = this.#cluster;
    this.#isOver = true;
    // Otherwise the releases stay mixed, and must make progress so.
    if (!this.#hasAskedToRaise && this.#cluster.ledger.committed[0]?.entry.version === NEXT_RELEASE.oldest) return;
    for (const member of members) if (member.versions !== NEXT_RELEASE) this.#replace(member, NEXT_RELEASE);
  }

  #wait(): void {
    const { clock, random, settings } = this.#cluster.world;
    clock.after(random.next() * settings.electionTimeoutMs, () => {
      if (this.#isOver) return;
      const member = random.pick(this.#cluster.members);
      const roll = random.below(10);
      if (roll < 4) {
        this.#hasAskedToRaise = true;
        raiseVersion(this.#cluster);
      } else if (roll < 9) {
        if (member.versions !== NEXT_RELEASE) this.#replace(member, NEXT_RELEASE);
      } else if (member.versions === NEXT_RELEASE) {
        this.#replace(member, SUPPORTED_VERSIONS);
      }
      this.#wait();
    });
  }

  /** An older release refuses a disk that holds a newer version, and the operator then puts the newer one back. */
  #replace(member: SimMember, versions: VersionRange): void {
    const cluster = this.#cluster;
    cluster.crash(member);
    const isRefused = member.disk.version > versions.newest;
    if (!isRefused) this.#install(member, versions);
    member.note(isRefused ? 'rollback refused' : versions === NEXT_RELEASE ? 'upgraded' : 'rolled back');
    cluster.restart(member);
  }

  #install(member: SimMember, versions: VersionRange): void {
    member.versions = versions;
    if (versions === NEXT_RELEASE) this.#everUpgraded.add(member);
  }
}
