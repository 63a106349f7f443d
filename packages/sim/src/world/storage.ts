import {
  type Ballot,
  type Entry,
  type LogStore,
  MAX_OVERLAPPING_WRITES,
  type SnapshotSink,
  type SnapshotSource,
  type SnapshotStore,
} from '@rookery/consensus';
import type { Zxid } from '@rookery/protocol';
import { check } from '../checks/violation.js';
import type { DiskOperation, SimDisk } from './disk.js';
import type { Ending, Environment } from './environment.js';

/** What becomes of unsynced writes: all reach the disk, none does, or some part of each. */
export type Unsynced = 'kept' | 'dropped' | 'torn';

const HICCUP_FACTOR = 20;

interface InFlight {
  readonly operation: DiskOperation;
  /** Makes the change durable. */
  land(): void;
  /** Makes a part of it durable, where the contract allows that. */
  tear?(): void;
}

interface Write extends InFlight {
  readonly lastZxid: Zxid;
  readonly mayOverlap: boolean;
  /** Set if its sync has ended while an earlier write's has not. */
  finishInTurn?: () => void;
}

interface StorageProcess {
  readonly member: { readonly name: string; readonly disk: SimDisk; note(what: string, detail?: unknown): void };
  deliver(source: object, input: () => void): void;
  end(ending: Ending, unsynced: Unsynced): void;
}

/**
 * One process's use of its disk. It delays, reorders and tears operations as far as the contracts of `LogStore` and
 * `SnapshotStore` allow, and checks that the replica keeps its side of them.
 */
export class SimStorage implements LogStore, SnapshotStore {
  readonly needsSnapshot = false;
  readonly #world: Environment;
  readonly #process: StorageProcess;
  readonly #disk: SimDisk;
  /** Each operation, with the function that starts its wait afresh. */
  readonly #inFlight = new Map<InFlight, () => void>();
  /** The log writes among them, oldest first. */
  readonly #writes: Write[] = [];

  get roomBytes(): number {
    return this.#disk.logRoomBytes;
  }

  get capacityBytes(): number {
    return this.#disk.capacityBytes;
  }

  constructor(world: Environment, process: StorageProcess) {
    this.#world = world;
    this.#process = process;
    this.#disk = process.member.disk;
  }

  get floorZxid(): Zxid {
    return this.#disk.floorZxid;
  }

  isDoing(...operations: DiskOperation[]): boolean {
    for (const { operation } of this.#inFlight.keys()) if (operations.includes(operation)) return true;
    return false;
  }

  write(entries: readonly Entry[], done: () => void, mayOverlap = false): void {
    const disk = this.#disk;
    const { prevZxid } = entries[0]!;
    const { lastZxid } = entries.at(-1)!;
    const before = this.#writes.at(-1);
    check(!this.isDoing('install'), 'host contract', 'a log write overlaps no install');
    if (before === undefined) {
      check(prevZxid >= disk.floorZxid && disk.has(prevZxid), 'host contract', 'a write continues the log', prevZxid);
      if (prevZxid < disk.lastZxid) this.#process.member.note('truncation', prevZxid);
    } else {
      const isAllowed = before.mayOverlap && mayOverlap && this.#writes.length < MAX_OVERLAPPING_WRITES;
      check(isAllowed && prevZxid === before.lastZxid, 'host contract', 'an overlapping write continues the last');
      this.#process.member.note('overlapping write', lastZxid);
    }
    // After a power cut, a write counts only if all before it do.
    const landSome = (count: number): void => {
      if (before === undefined || disk.lastZxid === prevZxid) disk.replaceAfter(prevZxid, entries.slice(0, count));
    };
    const write: Write = {
      operation: 'write',
      lastZxid,
      mayOverlap,
      land: () => landSome(entries.length),
      tear: () => landSome(this.#world.random.below(entries.length)),
    };
    this.#writes.push(write);
    this.#start(write, done, lastZxid);
  }

  read(afterZxid: Zxid, maxBytes: number, done: (entries: Entry[] | undefined) => void): void {
    const disk = this.#disk;
    check(afterZxid < disk.lastZxid, 'host contract', 'a durable entry follows where the log is read', afterZxid);
    let entries: Entry[] | undefined;
    const land = (): void => {
      let bytes = 0;
      const fits = (entry: Entry): boolean => (bytes += entry.bytes.length) - entry.bytes.length < maxBytes;
      if (afterZxid >= disk.floorZxid) entries = disk.entries.slice(disk.indexAfter(afterZxid)).filter(fits);
    };
    if (this.#world.random.chance(0.5)) land();
    this.#start({ operation: 'read', land }, () => done(entries), afterZxid);
  }

  saveBallot(ballot: Ballot, done: () => void): void {
    check(!this.isDoing('ballot'), 'host contract', 'one ballot is saved at a time');
    this.#start({ operation: 'ballot', land: () => (this.#disk.ballot = ballot) }, done, ballot);
  }

  create(zxid: Zxid, { version }: { readonly version?: number } = {}): SnapshotSink {
    const disk = this.#disk;
    const { snapshotsRetained, entriesRetained } = this.#world.settings;
    const snapshot = { zxid, chunks: [] as Buffer[], isDamaged: false };
    let isAborted = false;
    let readCount = 0;
    return {
      append: (chunk, done) =>
        this.#start(
          { operation: 'chunk', land: () => snapshot.chunks.push(Buffer.from(chunk)) },
          () => isAborted || done(),
          zxid,
        ),
      readBack: (done) => {
        const give = (): unknown => isAborted || done(snapshot.chunks[readCount++] ?? 'end');
        this.#start({ operation: 'read chunk', land() {} }, give, readCount);
      },
      keep: (done) => {
        check(disk.has(zxid) && !this.isDoing('install'), 'host contract', 'the log holds a kept snapshot', zxid);
        const land = (): void => disk.keep(snapshot, snapshotsRetained, entriesRetained);
        this.#start({ operation: 'keep', land }, done, zxid);
      },
      install: (done) => {
        check(!this.isDoing('write', 'keep', 'install'), 'host contract', 'an install overlaps no write');
        this.#start({ operation: 'install', land: () => disk.install(snapshot, version) }, done, zxid);
      },
      abort: () => (isAborted = true),
    };
  }

  openNewest(): SnapshotSource | undefined {
    const disk = this.#disk;
    const snapshot = disk.snapshots.at(-1);
    if (snapshot === undefined) return undefined;
    let index = 0;
    let isClosed = false;
    const take = (): Buffer | 'end' | 'damaged' => {
      if (!snapshot.isDamaged || index === 0) return snapshot.chunks[index++] ?? 'end';
      disk.snapshots = disk.snapshots.filter((other) => other !== snapshot);
      return 'damaged';
    };
    return {
      zxid: snapshot.zxid,
      next: (done) => this.#start({ operation: 'read chunk', land() {} }, () => isClosed || done(take()), index),
      close: () => (isClosed = true),
    };
  }

  /** Operations that began while the disk was slow take no longer than one that begins now. */
  hurry(): void {
    for (const wait of this.#inFlight.values()) wait();
  }

  /** The process has ended. */
  end(unsynced: Unsynced): void {
    const { random } = this.#world;
    for (const inFlight of this.#inFlight.keys()) {
      if (unsynced === 'kept' || (unsynced === 'torn' && random.chance(0.3))) inFlight.land();
      else if (unsynced === 'torn' && random.chance(0.6)) inFlight.tear?.();
    }
    this.#inFlight.clear();
  }

  #start(inFlight: InFlight, done: () => void, detail: unknown): void {
    const { clock, random } = this.#world;
    const { operation } = inFlight;
    const disk = this.#disk;
    const wait = (): void =>
      clock.after(
        disk.delayMs *
          (disk.hiccupChance > 0 && random.chance(disk.hiccupChance) ? HICCUP_FACTOR : 0.5 + random.next()),
        finish,
      );
    const finish = (): void => {
      if (!this.#inFlight.has(inFlight) || disk.holds(operation, wait)) return;
      if (disk.fails(operation)) return this.#process.end('disk failure', 'torn');
      const turn = this.#writes.indexOf(inFlight as Write);
      if (turn > 0) return void (this.#writes[turn]!.finishInTurn = finish);
      if (turn === 0) this.#writes.shift();
      this.#inFlight.delete(inFlight);
      inFlight.land();
      this.#world.trace?.(this.#process.member.name, `${operation} done`, detail);
      this.#process.deliver(turn === 0 ? this.#writes : inFlight, done);
      if (turn === 0) this.#writes[0]?.finishInTurn?.();
    };
    this.#inFlight.set(inFlight, wait);
    this.#process.member.note(operation, detail);
    wait();
  }
}
