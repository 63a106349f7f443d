import { rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { invariant, type Zxid } from '@rookery/protocol';
import type { SnapshotSink, SnapshotSource, SnapshotStore } from '@rookery/replica';
import { Damage, orDamage } from './errors.js';
import { moveDurably, namesIn, remove, sizeOf, sortable, TEMPORARY, unlessMissing } from './files.js';
import type { SegmentedLog } from './segmented-log.js';
import { SnapshotReader, SnapshotWriter } from './snapshot-file.js';
import type { Logger, Tasks } from './tasks.js';

export interface Snapshot {
  readonly path: string;
  /** It counts only with a log of the same generation. */
  readonly generation: number;
  readonly zxid: Zxid;
  readonly bytes: number;
}

export interface Retention {
  readonly snapshotsRetained: number;
  readonly historyRetainedBytes: number;
}

export const snapshotPath = (folder: string, generation: number, zxid: Zxid): string =>
  join(folder, `snapshot-${sortable(generation)}-${sortable(zxid)}`);

/** Oldest first. */
export async function listSnapshots(folder: string): Promise<Snapshot[]> {
  const snapshots: Snapshot[] = [];
  for (const name of (await namesIn(folder)).sort()) {
    const [, generation, zxid] = /^snapshot-([0-9a-f]{16})-([0-9a-f]{16})$/.exec(name) ?? [];
    if (generation === undefined || zxid === undefined) continue;
    const path = join(folder, name);
    snapshots.push({ path, generation: parseInt(generation, 16), zxid: parseInt(zxid, 16), bytes: await sizeOf(path) });
  }
  return snapshots;
}

/** Only the last damaged snapshot is kept for inspection. */
export async function setSnapshotAside({ path, problem }: Damage, logger: Logger): Promise<void> {
  const movedTo = join(dirname(path), 'snapshot.aside');
  await unlessMissing(rename(path, movedTo));
  logger.error({ path, problem, movedTo }, 'a snapshot is damaged and will not be used again');
}

export interface SnapshotParts extends Retention {
  readonly folder: string;
  /** Those of the log's generation, oldest first. */
  readonly snapshots: readonly Snapshot[];
  readonly log: SegmentedLog;
  readonly tasks: Tasks;
  readonly logger: Logger;
}

export class SnapshotFolder implements SnapshotStore {
  readonly capacityBytes = Infinity;
  readonly needsSnapshot = false;
  readonly #parts: SnapshotParts;
  #snapshots: readonly Snapshot[];
  #draftCount = 0;
  /** How to let go of each open sink and source. */
  readonly #releases = new Set<() => Promise<void>>();

  constructor(parts: SnapshotParts) {
    this.#parts = parts;
    this.#snapshots = parts.snapshots;
  }

  get bytes(): number {
    return this.#snapshots.reduce((sum, snapshot) => sum + snapshot.bytes, 0);
  }

  create(zxid: Zxid): SnapshotSink {
    const { folder, log, tasks } = this.#parts;
    const draft = join(folder, `snapshot-${++this.#draftCount}${TEMPORARY}`);
    let opened: Promise<SnapshotWriter> | undefined;
    const writer = (): Promise<SnapshotWriter> => (opened ??= SnapshotWriter.create(draft, zxid));
    const use = this.#hold(draft, async () => {
      await (await opened?.catch(() => undefined))?.close();
      await remove(draft);
    });
    const publish = async (generation: number): Promise<Snapshot> => {
      const path = snapshotPath(folder, generation, zxid);
      const bytes = await (await writer()).finish();
      // As a chore, it cannot overtake the removal of an earlier file of that name.
      await tasks.chore(path, () => moveDurably(draft, path));
      use.forget();
      return { path, generation, zxid, bytes };
    };
    const keep = async (): Promise<void> => {
      invariant(zxid <= log.lastZxid, 'the log holds the zxid of a kept snapshot');
      this.#add(await publish(log.generation));
    };
    const install = async (): Promise<void> => {
      const snapshot = await publish(log.generation + 1);
      await log.startOver(zxid);
      this.#add(snapshot);
    };
    return {
      append: (chunk, done) => use.run(async () => (await writer()).append(chunk), done),
      keep: (done) => use.run(keep, done),
      install: (done) => use.run(install, done),
      abort: use.release,
    };
  }

  openNewest(): SnapshotSource | undefined {
    const { log, tasks, logger } = this.#parts;
    const snapshot = this.#snapshots.at(-1);
    if (snapshot?.generation !== log.generation || snapshot.zxid < log.floorZxid) return undefined;
    // As a chore, it opens the file before any later purge removes it.
    const opened = tasks.chore(snapshot.path, () => orDamage(SnapshotReader.open(snapshot.path, snapshot.zxid)));
    const use = this.#hold(snapshot.path, async () => {
      const reader = await opened.catch(() => undefined);
      if (reader instanceof SnapshotReader) await reader.close();
    });
    const next = async (): Promise<Buffer | 'end' | 'damaged'> => {
      const reader = await opened;
      const chunk = reader instanceof Damage ? reader : await orDamage(reader.next());
      if (!(chunk instanceof Damage)) return chunk;
      if (this.#snapshots.includes(snapshot)) {
        this.#snapshots = this.#snapshots.filter((other) => other !== snapshot);
        void tasks.chore(snapshot.path, () => setSnapshotAside(chunk, logger));
      }
      return 'damaged';
    };
    return { zxid: snapshot.zxid, next: (done) => use.run(next, done), close: use.release };
  }

  /** Call it once no task runs. */
  async close(): Promise<void> {
    for (const release of this.#releases) await release();
    this.#releases.clear();
  }

  /** Runs the calls of one sink or source, none of which calls back once it is released. */
  #hold(path: string, release: () => Promise<void>) {
    const { tasks } = this.#parts;
    let released = false;
    let inFlight: Promise<unknown> | undefined;
    this.#releases.add(release);
    const forget = (): boolean => this.#releases.delete(release);
    return {
      forget,
      run<T>(work: () => Promise<T>, done: (result: T) => void): void {
        const start = (): Promise<T> => (inFlight = work());
        if (!released) tasks.run(path, start, (result) => released || done(result));
      },
      release: (): void => {
        released = true;
        tasks.run(path, async () => {
          await inFlight;
          if (forget()) await release();
        });
      },
    };
  }

  #add(added: Snapshot): void {
    const { log, tasks, snapshotsRetained, historyRetainedBytes } = this.#parts;
    const all = [...this.#snapshots.filter(({ path }) => path !== added.path), added].sort((a, b) => a.zxid - b.zxid);
    const kept = all.filter(({ generation }) => generation === log.generation).slice(-Math.max(1, snapshotsRetained));
    this.#snapshots = kept;
    for (const old of all) if (!kept.includes(old)) void tasks.chore(old.path, () => remove(old.path));
    log.purge(kept[0]!.zxid, historyRetainedBytes);
  }
}
