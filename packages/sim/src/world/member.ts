import { SUPPORTED_VERSIONS, type VersionRange } from '@rookery/codec';
import type { MemberId, Membership } from '@rookery/consensus';
import type { Replica } from '@rookery/replica';
import { SimDisk } from './disk.js';
import { type ProcessWorld, SimProcess } from './process.js';

export interface MemberObserver {
  /** A line that the member logged, or the start of an operation on its disk. */
  noted?(member: SimMember, what: string): void;
}

type MemberWorld = ProcessWorld & { readonly observers: readonly MemberObserver[] };

/** One machine of the ensemble: a disk, a wall clock, and at most one process. */
export class SimMember {
  readonly #world: MemberWorld;
  readonly id: MemberId;
  readonly name: string;
  #membership: Membership;
  readonly disk: SimDisk;
  #lastProcess: SimProcess | undefined;
  /** The release that its next process runs. */
  versions: VersionRange = SUPPORTED_VERSIONS;
  wallOffsetMs = 0;
  /** Unless this is set, a member that finds its state to differ fails the run. */
  onDiverged: ((outvoted: boolean) => void) | undefined;
  /** Every line that its replicas have logged. */
  readonly logged: { message: string; fields: object }[] = [];
  /** Every line that its meshes have logged. */
  readonly linkLog: { message: string; fields: object }[] = [];

  constructor(world: MemberWorld, id: MemberId, membership: Membership) {
    this.#world = world;
    this.id = id;
    this.name = `m${id}`;
    this.#membership = membership;
    this.disk = new SimDisk(world.settings.diskDelayMs);
  }

  /** As its own file has it. */
  get membership(): Membership {
    return this.#membership;
  }

  /** It takes effect at the next start. */
  rewriteFile(membership: Membership): void {
    this.#membership = membership;
  }

  get process(): SimProcess | undefined {
    return this.#lastProcess?.isAlive ? this.#lastProcess : undefined;
  }

  get isUp(): boolean {
    return this.process !== undefined;
  }

  get isReady(): boolean {
    return this.process?.replica.isReady ?? false;
  }

  get isInStep(): boolean {
    return this.process?.replica.isInStep ?? false;
  }

  /** Whether it believes that it leads. */
  get isLeading(): boolean {
    return this.process?.replica.consensus.leadership !== undefined;
  }

  get replica(): Replica {
    if (this.process === undefined) throw new Error(`${this.name} is down`);
    return this.process.replica;
  }

  /** Whether a request's bytes, such as its path or data, are in this member's durable log. */
  hasLogged(text: string): boolean {
    return this.disk.entries.some(({ payload }) => payload.includes(text));
  }

  /** Tells the trace and the observers. */
  note(what: string, detail?: unknown): void {
    this.#world.trace?.(this.name, what, detail);
    for (const observer of this.#world.observers) observer.noted?.(this, what);
  }

  log(fields: object, message: string): void {
    this.logged.push({ message, fields });
    this.note(message, fields);
  }

  logLink(fields: object, message: string): void {
    this.linkLog.push({ message, fields });
    this.note(message, fields);
  }

  start(): void {
    if (!this.isUp) this.#lastProcess = new SimProcess(this.#world, this);
  }
}
