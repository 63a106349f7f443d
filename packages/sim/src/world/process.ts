import { type Clock, Stepper } from '@rookery/mesh';
import { Queue } from '@rookery/protocol';
import { type Connection, type Logger, type PeerMessage, Replica, type ReplicaHost } from '@rookery/replica';
import { Violation } from '../checks/violation.js';
import type { SimDisk } from './disk.js';
import type { Ending, Environment } from './environment.js';
import { type MeshMachine, SimMesh } from './mesh.js';
import type { ServerSocket } from './socket.js';
import { SimStorage, type Unsynced } from './storage.js';

/** Input that arrives this soon after a wake shares its step. */
const MAX_WAKE_MS = 0.1;
const MAX_STALL_MS = 6;

/** The machine that a process runs on. */
export interface ProcessMachine extends MeshMachine {
  readonly disk: SimDisk;
  readonly wallOffsetMs: number;
  readonly onDiverged: ((outvoted: boolean) => void) | undefined;
  note(what: string, detail?: unknown): void;
  log(fields: object, message: string): void;
}

export interface ProcessObserver {
  stepped?(process: SimProcess): void;
  /** It has just answered a client between two steps. */
  served?(process: SimProcess, socket: ServerSocket): void;
  sent?(from: SimProcess, to: number, message: PeerMessage): void;
  /** Its replica is about to get messages from another. Greetings and keep-alives do not count. */
  heard?(process: SimProcess, from: SimProcess): void;
}

export interface ProcessWorld extends Environment {
  readonly members: readonly ProcessMachine[];
  readonly observers: readonly ProcessObserver[];
}

/** One run of a member's program: the real replica, mesh and stepper, on a simulated disk, network and clock. */
export class SimProcess {
  readonly #world: ProcessWorld;
  readonly member: ProcessMachine;
  readonly replica: Replica;
  readonly storage: SimStorage;
  readonly mesh: SimMesh;
  readonly sockets = new Set<ServerSocket>();
  readonly startedAt: number;
  /** While paused: the input that waits, by its source. */
  #backlog: Map<object, Queue<() => void>> | undefined;
  readonly #stepper: Stepper;
  /** Time can pass within a step. */
  stepStartedAt = 0;
  isAlive = true;
  isRetiring = false;

  constructor(world: ProcessWorld, member: ProcessMachine) {
    const { id, membership, disk, versions } = member;
    this.#world = world;
    this.member = member;
    this.startedAt = world.clock.now;
    this.storage = new SimStorage(world, this);
    const clock = this.#ownClock();
    this.#stepper = new Stepper(clock, () => this.#step());
    this.mesh = new SimMesh(world, this, clock);
    const recovery = disk.recover(world.random.below(2 ** 31), versions.newest);
    this.replica = new Replica({ ...world.settings, id, membership, versions }, this.#host(), disk.ballot, recovery);
    member.note('started', [disk.ballot, this.replica.state.appliedZxid, disk.lastZxid]);
    this.mesh.start();
    this.#stepper.wake();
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
    this.member.note(ending);
    this.storage.end(unsynced);
    this.mesh.end(ending);
    for (const socket of this.sockets) socket.end(ending);
  }

  served(socket: ServerSocket): void {
    for (const observer of this.#world.observers) observer.served?.(this, socket);
  }

  sent(to: number, message: PeerMessage): void {
    for (const observer of this.#world.observers) observer.sent?.(this, to, message);
  }

  heard(from: SimProcess): void {
    for (const observer of this.#world.observers) observer.heard?.(this, from);
  }

  #step(): number {
    const { clock, observers } = this.#world;
    this.stepStartedAt = clock.now;
    const dueAt = this.replica.step();
    for (const observer of observers) observer.stepped?.(this);
    return dueAt;
  }

  /** It counts from the start of the process. Its timers wait through a pause, and end with the process. */
  #ownClock(): Clock {
    const { clock, random } = this.#world;
    const timers = {};
    return {
      now: () => clock.now - this.startedAt,
      soon: (action) => clock.after(random.next() * MAX_WAKE_MS, () => this.deliver(this, action)),
      after: (delayMs, action) => {
        let isCancelled = false;
        const run = (): void => (isCancelled ? undefined : action());
        clock.after(delayMs, () => this.deliver(timers, run));
        return () => (isCancelled = true);
      },
    };
  }

  #host(): ReplicaHost {
    const { member, startedAt, storage } = this;
    const world = this.#world;
    const { clock, random } = world;
    const { stallChance } = world.settings;
    const log: Logger['info'] = (fields, message) => member.log(fields, message);
    return {
      log: storage,
      snapshots: storage,
      audit: world.settings.audit,
      logger: { debug: log, info: log, warn: log, error: log },
      now: () => {
        if (stallChance > 0 && random.chance(stallChance)) clock.skip(random.next() * MAX_STALL_MS);
        return clock.now - startedAt;
      },
      wallTime: () => clock.wallTime(member.wallOffsetMs),
      random: () => random.next(),
      randomBytes: (length) => random.bytes(length),
      send: (to, message) => this.mesh.send(to, message),
      flush: () => this.mesh.flush(),
      wake: this.#stepper.wake,
      hasRoom: (to) => this.mesh.hasRoom(to),
      mayFound: () => true,
      membershipChanged: () => {},
      diverged: (outvoted) => {
        if (member.onDiverged === undefined) throw new Violation('agreement', 'the digests agree', member.name);
        clock.after(0, () => member.onDiverged?.(outvoted));
      },
    };
  }
}
