import { rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Zxid } from '@rookery/protocol';
import { ASIDE, type AsideFiles } from './aside.js';
import type { Damage } from './errors.js';
import { namesIn, remove, sizeOf, sortable, TEMPORARY, unlessMissing } from './files.js';
import type { SegmentedLog } from './segmented-log.js';
import { SnapshotDraft } from './snapshot-draft.js';
import type { Logger, Tasks } from './tasks.js';
import type { Volume } from './volume.js';

export interface Snapshot {
  readonly path: string;
  /** As in `SegmentHeader`. A snapshot is used only with a log of the same generation. */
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
  const movedTo = join(dirname(path), `snapshot${ASIDE}`);
  await unlessMissing(rename(path, movedTo));
  logger.error({ path, problem, movedTo }, 'a snapshot is damaged and will not be used again');
}

export interface SnapshotParts extends Retention {
  readonly folder: string;
  /** Those of the log's generation, oldest first. */
  readonly snapshots: readonly Snapshot[];
  readonly log: SegmentedLog;
  readonly volume: Volume;
  readonly aside: AsideFiles;
  readonly tasks: Tasks;
  readonly logger: Logger;
}

/** Which snapshots a store has, and which it keeps. */
export class SnapshotFolder {
  readonly #parts: SnapshotParts;
  #snapshots: readonly Snapshot[];
  #draftCount = 0;
  readonly #drafts = new Set<SnapshotDraft>();

  constructor(parts: SnapshotParts) {
    this.#parts = parts;
    this.#snapshots = parts.snapshots;
  }

  get bytes(): number {
    return this.#snapshots.reduce((sum, snapshot) => sum + snapshot.bytes, 0);
  }

  /** The newest that the log continues from. */
  get usable(): Snapshot | undefined {
    const { log } = this.#parts;
    const snapshot = this.#snapshots.at(-1);
    return snapshot?.generation === log.generation && snapshot.zxid >= log.floorZxid ? snapshot : undefined;
  }

  /** These three are 0 if there is no snapshot. */
  get oldestZxid(): Zxid {
    return this.#snapshots[0]?.zxid ?? 0;
  }

  get newestZxid(): Zxid {
    return this.#snapshots.at(-1)?.zxid ?? 0;
  }

  get newestBytes(): number {
    return this.#snapshots.at(-1)?.bytes ?? 0;
  }

  get draftBytes(): number {
    let bytes = 0;
    for (const draft of this.#drafts) bytes += draft.bytes;
    return bytes;
  }

  get isWritingOwn(): boolean {
    return [...this.#drafts].some(({ isOwn }) => isOwn);
  }

  isWritingOwnPast(zxid: Zxid): boolean {
    return [...this.#drafts].some((draft) => draft.isOwn && draft.zxid > zxid);
  }

  has(snapshot: Snapshot): boolean {
    return this.#snapshots.includes(snapshot);
  }

  pathOf(generation: number, zxid: Zxid): string {
    return snapshotPath(this.#parts.folder, generation, zxid);
  }

  startDraft(zxid: Zxid, isOwn: boolean): SnapshotDraft {
    const draft = new SnapshotDraft(
      join(this.#parts.folder, `snapshot-${++this.#draftCount}${TEMPORARY}`),
      zxid,
      isOwn,
    );
    this.#drafts.add(draft);
    return draft;
  }

  endDraft(draft: SnapshotDraft): void {
    this.#drafts.delete(draft);
  }

  /** Takes a durable snapshot, and purges what the configuration no longer asks for. */
  add(added: Snapshot): void {
    const { log, snapshotsRetained, historyRetainedBytes } = this.#parts;
    const all = [...this.#snapshots.filter(({ path }) => path !== added.path), added].sort((a, b) => a.zxid - b.zxid);
    const kept = all.filter(({ generation }) => generation === log.generation).slice(-Math.max(1, snapshotsRetained));
    this.#snapshots = kept;
    for (const old of all) if (!kept.includes(old)) this.#remove(old);
    log.purge(this.oldestZxid, historyRetainedBytes);
  }

  /** Returns false if only the newest is left. */
  dropOldest(): boolean {
    const [oldest, ...others] = this.#snapshots;
    if (others.length === 0) return false;
    this.#snapshots = others;
    this.#remove(oldest!);
    return true;
  }

  setAside(snapshot: Snapshot, damage: Damage): void {
    if (!this.has(snapshot)) return;
    const { folder, volume, aside, tasks, logger } = this.#parts;
    this.#snapshots = this.#snapshots.filter((other) => other !== snapshot);
    void tasks.chore(snapshot.path, async () => {
      await setSnapshotAside(damage, logger);
      await aside.find(join(folder, 'snapshot'), volume);
    });
  }

  #remove({ path, bytes }: Snapshot): void {
    const { volume, tasks } = this.#parts;
    volume.removing(
      bytes,
      tasks.chore(path, () => remove(path)),
    );
  }
}
