import { type FileHandle, open } from 'node:fs/promises';
import type { SnapshotSource } from '@rookery/consensus';
import { Damage, orDamage, readFailure } from './errors.js';
import type { Handles } from './handles.js';
import { SnapshotReader } from './snapshot-file.js';
import type { Snapshot, SnapshotFolder } from './snapshot-folder.js';
import type { Tasks } from './tasks.js';
import type { Volume } from './volume.js';

/** Opening one more closes the oldest, whose readers are told that it is damaged. */
export const MAX_OPEN_SNAPSHOTS = 4;

interface SharedFile {
  readonly snapshot: Snapshot;
  readonly opened: Promise<FileHandle | Damage>;
  readers: number;
}

export interface SourceParts {
  readonly snapshots: SnapshotFolder;
  readonly volume: Volume;
  readonly handles: Handles;
  readonly tasks: Tasks;
}

/** The snapshots that are being read. All readers of one share a descriptor, which keeps it readable once purged. */
export class SnapshotSources {
  readonly #parts: SourceParts;
  /** Oldest first. */
  readonly #files = new Set<SharedFile>();

  constructor(parts: SourceParts) {
    this.#parts = parts;
  }

  /** The space that purged snapshots take for as long as they are read. */
  get purgedBytes(): number {
    let bytes = 0;
    for (const { snapshot } of this.#files) if (!this.#parts.snapshots.has(snapshot)) bytes += snapshot.bytes;
    return bytes;
  }

  /** Frees a purged snapshot, whose readers are told that it is damaged. Returns false if there is none. */
  revokeOne(): boolean {
    const file = [...this.#files].find(({ snapshot }) => !this.#parts.snapshots.has(snapshot));
    if (file !== undefined) void this.#close(file);
    return file !== undefined;
  }

  open(snapshot: Snapshot): SnapshotSource {
    const { snapshots, handles, tasks } = this.#parts;
    const { path, zxid } = snapshot;
    const file = [...this.#files].find((each) => each.snapshot === snapshot) ?? this.#share(snapshot);
    file.readers++;
    const handle = handles.open(path, async () => {
      if (--file.readers === 0) await this.#close(file);
    });
    let reader: SnapshotReader | undefined;
    const read = async (opened: FileHandle): Promise<Buffer | 'end'> =>
      (reader ??= await SnapshotReader.over(opened, path, zxid)).next();
    const next = async (): Promise<Buffer | 'end' | 'damaged'> => {
      try {
        const opened = await file.opened;
        const chunk = opened instanceof Damage ? opened : await orDamage(tasks.read(() => read(opened)));
        if (!(chunk instanceof Damage)) return chunk;
        snapshots.setAside(snapshot, chunk);
      } catch (error) {
        // Reading fails once the file has been revoked.
        if (this.#files.has(file)) throw error;
      }
      return 'damaged';
    };
    return { zxid, next: (done) => handle.run(next, done), close: handle.release };
  }

  #share(snapshot: Snapshot): SharedFile {
    const { path } = snapshot;
    if (this.#files.size >= MAX_OPEN_SNAPSHOTS) void this.#close([...this.#files][0]!);
    const openFile = (): Promise<FileHandle> =>
      open(path, 'r').catch((error) => Promise.reject(readFailure(path, error)));
    // As a chore, it opens the file before any later purge removes it.
    const file = { snapshot, opened: this.#parts.tasks.chore(path, () => orDamage(openFile())), readers: 0 };
    this.#files.add(file);
    return file;
  }

  async #close(file: SharedFile): Promise<void> {
    if (!this.#files.delete(file)) return;
    const { snapshots, volume } = this.#parts;
    // Nothing was written through it, so a failure to close it loses nothing.
    const closed = file.opened
      .then((opened) => (opened instanceof Damage ? undefined : opened.close()))
      .catch(() => {});
    if (!snapshots.has(file.snapshot)) volume.removing(file.snapshot.bytes, closed);
    await closed;
  }
}
