import type { Entry, Membership } from '@rookery/consensus';
import type { Zxid } from '@rookery/protocol';
import { Recovery } from '@rookery/replica';
import type { PeerMessage } from '@rookery/replica';
import { State } from '@rookery/state';
import type { StoredSnapshot } from '../world/disk.js';
import type { SimMember } from '../world/member.js';
import type { SimProcess } from '../world/process.js';
import { electorates, hasQuorum } from '../world/roles.js';
import type { Observer, World } from '../world/world.js';
import { isGrantedVote } from './stored.js';
import { check } from './violation.js';

export interface Committed {
  readonly entry: Entry;
  readonly proposedAt: number;
  /** What the leader's wall clock showed then. */
  readonly proposedWallTime: number;
  /** The start of the step in which the first member applied it. */
  readonly appliedAt: number;
  readonly digest: number;
}

const shareVoters = (one: Membership, other: Membership): boolean =>
  electorates(one).some((voters) => electorates(other).map(String).includes(String(voters)));

/** The committed log: every entry that any member has applied. After a member's step, that member is checked against it. */
export class Ledger implements Observer {
  readonly #world: World;
  readonly #byZxid = new Map<Zxid, Committed>();
  readonly #proposals = new Map<Zxid, Pick<Committed, 'proposedAt' | 'proposedWallTime'>>();
  readonly #leaders = new Map<number, SimProcess>();
  readonly #checked = new Map<SimProcess, { zxid: Zxid; state: State }>();
  /** What was committed when each member last lost its disk. */
  readonly #owedZxid = new Map<number, Zxid>();
  /** Noted early, since a member may drop its snapshot as damaged before the first commit. */
  readonly #startingSnapshots = new Map<number, StoredSnapshot>();
  readonly committed: Committed[] = [];
  /** The log replayed from its start, with no snapshot or restart on the way. */
  state = State.initial(0);
  /** The membership as of the last committed entry. */
  membership: Membership;

  constructor(world: World) {
    this.#world = world;
    this.membership = world.members[0]!.membership;
  }

  get lastZxid(): Zxid {
    return this.state.appliedZxid;
  }

  noted(member: SimMember, what: string): void {
    if (what === 'erasing') this.#owedZxid.set(member.id, this.lastZxid);
  }

  sent({ member }: SimProcess, _to: number, message: PeerMessage): void {
    if (!isGrantedVote(message)) return;
    const isRepaired = member.disk.lastZxid >= (this.#owedZxid.get(member.id) ?? 0);
    check(isRepaired, 'election', 'a member that lost its disk votes only once it is repaired', member.name);
  }

  stepped(process: SimProcess): void {
    const { replica } = process;
    const { log, leadership } = replica.consensus;
    if (leadership !== undefined && !this.#proposals.has(log.lastZxid)) {
      const { clock } = this.#world;
      const proposedWallTime = clock.wallTime(process.member.wallOffsetMs);
      this.#proposals.set(log.lastZxid, { proposedAt: clock.now, proposedWallTime });
    }
    if (leadership !== undefined && this.#leaders.get(leadership.epoch) !== process) {
      check(!this.#leaders.has(leadership.epoch), 'election', 'an epoch has one leader', leadership.epoch);
      this.#leaders.set(leadership.epoch, process);
    }
    const { state } = replica;
    const [oldest] = process.member.disk.snapshots;
    if (this.lastZxid === 0 && oldest !== undefined) this.#startingSnapshots.set(process.member.id, oldest);
    if (state.provisional !== undefined) return;
    const checked = this.#checked.get(process);
    if (checked?.zxid === state.appliedZxid && checked.state === state) return;
    this.#checked.set(process, { zxid: state.appliedZxid, state });
    this.#compare(process, checked?.zxid ?? 0, state);
  }

  #compare({ member, replica, stepStartedAt }: SimProcess, fromZxid: Zxid, { appliedZxid, digest }: State): void {
    const { disk, name } = member;
    const { log } = replica.consensus;
    const storedZxid = Math.min(appliedZxid, log.durableZxid);
    const unsynced = log.recentAfter(Math.max(fromZxid, storedZxid), Infinity);
    check(disk.has(storedZxid) && unsynced, 'durability', 'what is applied is on disk, or still in memory', [
      name,
      appliedZxid,
    ]);
    const stored = disk.entries.slice(disk.indexAfter(fromZxid), disk.indexAfter(storedZxid));
    if (this.lastZxid === 0 && disk.floorZxid > 0) this.#startFrom(this.#startingSnapshots.get(member.id)!);
    for (const entry of [...stored, ...unsynced.filter(({ lastZxid }) => lastZxid <= appliedZxid)]) {
      if (entry.prevZxid === this.lastZxid) this.#commit(entry, stepStartedAt);
      const isSame = this.#byZxid.get(entry.lastZxid)?.entry.bytes.equals(entry.bytes);
      check(isSame, 'agreement', 'members apply the same entries', [name, entry.lastZxid]);
    }
    if (appliedZxid === 0 || member.onDiverged !== undefined) return;
    const isSame = this.#byZxid.get(appliedZxid)?.digest === digest;
    check(isSame, 'agreement', 'states are the same at one zxid', [name, appliedZxid]);
  }

  /** An imported or restored state is committed by the first entry applied to it. */
  #startFrom({ chunks, zxid }: StoredSnapshot): void {
    const recovery = new Recovery(0, Infinity);
    for (const chunk of chunks) recovery.loadChunk(chunk);
    recovery.endSnapshot(zxid);
    this.state = recovery.state;
  }

  #commit(entry: Entry, appliedAt: number): void {
    const { lastZxid, payload } = entry;
    const { now } = this.#world.clock;
    const next = entry.membership ?? this.membership;
    check(
      next === this.membership || shareVoters(this.membership, next),
      'election',
      'each step shares a set of voters with the last',
      lastZxid,
    );
    this.membership = next;
    this.#checkDurable(lastZxid);
    this.state.apply(payload, lastZxid);
    const proposal = this.#proposals.get(lastZxid) ?? { proposedAt: now, proposedWallTime: Infinity };
    const committed = { entry, ...proposal, appliedAt, digest: this.state.digest };
    this.committed.push(committed);
    this.#byZxid.set(lastZxid, committed);
  }

  /** Looks only at what is on the disks, as if every member lost power now. */
  #checkDurable(zxid: Zxid): void {
    const voters = this.#world.members.filter(({ id }) => this.membership.voters.includes(id));
    const isQuorum = (agrees: (voter: SimMember) => boolean): boolean =>
      hasQuorum(this.membership, (id) => agrees(voters.find((voter) => voter.id === id)!));
    const isHeld = isQuorum((voter) => voter.disk.has(zxid) || voter.disk.lostThroughZxid >= zxid);
    check(isHeld, 'durability', 'a committed entry is on the disks of a quorum', zxid);
    for (const { disk, name } of voters) {
      if (disk.has(zxid)) continue;
      const couldWin = isQuorum(({ disk: other }) => other.isSound && other.lastZxid <= disk.lastZxid);
      check(!couldWin, 'durability', 'no member could be elected without a committed entry', [name, zxid]);
    }
  }
}
