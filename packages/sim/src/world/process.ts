import { Queue } from '@rookery/protocol';
import { type Connection, type Logger, Replica, type ReplicaHost } from '@rookery/replica';
import { Violation } from '../checks/violation.js';
import type { SimMember } from './member.js';
import { SimMesh } from './mesh.js';
import type { ServerSocket } from './socket.js';
import { SimStorage, type Unsynced } from './storage.js';
import type { World } from './world.js';

/** Input that arrives this soon after a wake shares its step. */
const MAX_WAKE_MS = 0.1;
const MAX_STALL_MS = 6;

export type Ending = 'crash' | 'power cut' | 'disk failure' | 'retired';

/** One run of a member's program: the real replica, in a host that drives it as the server does. */
export class SimProcess {
  readonly #world: World;
  readonly member: SimMember;
  readonly replica: Replica;
  readonly storage: SimStorage;
  readonly mesh: SimMesh;
  readonly sockets = new Set<ServerSocket>();
  readonly startedAt: number;
  /** While paused: the input that waits, by its source. */
  #backlog: Map<object, Queue<() => void>> | undefined;
  #isWoken = false;
  /** Time can pass within a step. */
  stepStartedAt = 0;
  #timerAt = Infinity;
  isAlive = true;
  isRetiring = false;

  constructor(world: World, member: SimMember) {
    const { id, membership, disk, versions } = member;
    this.#world = world;
    this.member = member;
    this.startedAt = world.clock.now;
    this.storage = new SimStorage(world, this);
    this.mesh = new SimMesh(world, this);
    const recovery = disk.recover(world.random.below(2 ** 31), versions.newest);
    this.replica = new Replica({ ...world.settings, id, membership, versions }, this.#host(), disk.ballot, recovery);
    world.note(member, 'started', [disk.ballot, recovery.state.appliedZxid, disk.lastZxid]);
    this.#wake();
  }

  /** The replica's open connections, oldest first. */
  get connections(): Connection[] {
    return [...this.sockets].flatMap(({ connection }) => (connection?.isClosed === false ? [connection] : []));
  }

  get isPaused(): boolean {
    return this.#backlog !== undefined;
  }

  /** Each source's input keeps its order through a pause. */
  deliver(source: object, input: () => void): void {
    if (!this.isAlive) return;
    if (this.#backlog === undefined) return input();
    if (!this.#backlog.has(source)) this.#backlog.set(source, new Queue());
    this.#backlog.get(source)!.push(input);
  }

  pause(): void {
    this.#backlog ??= new Map();
  }

  /** The sources are read in any order, so a step may come before input that is long overdue. */
  resume(): void {
    const sources = [...(this.#backlog?.values() ?? [])];
    this.#backlog = undefined;
    while (sources.length > 0) {
      for (const input of sources.splice(this.#world.random.below(sources.length), 1)[0]!) if (this.isAlive) input();
    }
  }

  retire(): void {
    this.isRetiring = true;
    this.deliver(this, () => this.replica.retire(() => this.#world.clock.after(0, () => this.end('retired', 'kept'))));
  }

  /** After a power cut nobody is told: the other ends find out by the silence. */
  end(ending: Ending, unsynced: Unsynced): void {
    if (!this.isAlive) return;
    this.isAlive = false;
    this.member.process = undefined;
    this.#world.note(this.member, ending);
    this.storage.end(unsynced);
    this.mesh.end(ending);
    for (const socket of this.sockets) socket.end(ending);
  }

  readonly #wake = (): void => {
    if (this.#isWoken) return;
    this.#isWoken = true;
    this.#world.clock.after(this.#world.random.next() * MAX_WAKE_MS, this.#stepWhenRunning);
  };

  readonly #stepWhenRunning = (): void => this.deliver(this, this.#step);

  readonly #step = (): void => {
    const { clock, observers } = this.#world;
    this.#isWoken = false;
    this.stepStartedAt = clock.now;
    const dueAt = this.replica.step() + this.startedAt;
    for (const observer of observers) observer.stepped?.(this);
    if (dueAt >= this.#timerAt) return;
    this.#timerAt = dueAt;
    clock.at(Math.max(dueAt, clock.now) + 1, () => {
      if (this.#timerAt !== dueAt) return;
      this.#timerAt = Infinity;
      if (this.#isWoken) return;
      this.#isWoken = true;
      this.#stepWhenRunning();
    });
  };

  #host(): ReplicaHost {
    const { member, startedAt, storage } = this;
    const world = this.#world;
    const { clock, random } = world;
    const { stallChance } = world.settings;
    const log: Logger['info'] = (fields, message) => {
      member.logged.push({ message, fields });
      world.note(member, message, fields);
    };
    return {
      log: storage,
      snapshots: storage,
      audit: world.settings.audit,
      logger: { debug: log, info: log, warn: log, error: log },
      now: () => {
        if (stallChance > 0 && random.chance(stallChance)) clock.now += random.next() * MAX_STALL_MS;
        return clock.now - startedAt;
      },
      wallTime: () => clock.wallTime(member.wallOffsetMs),
      random: () => random.next(),
      randomBytes: (length) => random.bytes(length),
      send: (to, message) => this.mesh.send(to, message),
      flush: () => this.mesh.flush(),
      wake: this.#wake,
      mayFound: () => true,
      membershipChanged: () => {},
      diverged: (outvoted) => {
        if (member.onDiverged === undefined) throw new Violation('agreement', 'the digests agree', member.name);
        clock.after(0, () => member.onDiverged?.(outvoted));
      },
    };
  }
}
