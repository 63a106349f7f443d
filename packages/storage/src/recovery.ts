import { join } from 'node:path';
import type { RecoveryTarget } from '@rookery/consensus';
import { hex, MalformedError, type Zxid } from '@rookery/protocol';
import { Damage, orDamage, readFailure } from './errors.js';
import { namesIn, remove, TEMPORARY } from './files.js';
import type { Folders } from './folders.js';
import type { Mark } from './mark.js';
import { READ_AHEAD_BYTES, Segment } from './segment.js';
import { SnapshotReader } from './snapshot-file.js';
import { listSnapshots, setSnapshotAside, type Snapshot } from './snapshot-folder.js';
import type { Logger } from './tasks.js';

interface FoundLog {
  readonly generation: number;
  readonly segments: readonly Segment[];
  /** The segment before the first, if the log once had one. It was purged or lost. */
  readonly absent: Segment | undefined;
}

export interface Recovery<T> {
  readonly target: T;
  readonly generation: number;
  readonly segments: readonly Segment[];
  readonly snapshots: readonly Snapshot[];
  /** 0 if the whole log was replayed. */
  readonly snapshotZxid: Zxid;
  /** Clears away what a crash left behind, and the snapshots that proved damaged. */
  readonly tidy: (logger: Logger) => Promise<void>;
}

/** Finds the newest segment that was written to, and checks it against the mark. Its header lists the rest of the log. */
async function findLog(folder: string, onDisk: ReadonlyMap<number, Segment>, mark: Mark): Promise<FoundLog> {
  for (const head of [...onDisk.values()].sort((a, b) => b.sequence - a.sequence)) {
    if (head.sequence < mark.sequence) break;
    const ends = await head.readEnds();
    if (head.sequence === mark.sequence && (ends === undefined || ends.lastZxid < mark.zxid)) {
      throw new Damage(head.path, `it once reached ${hex(mark.zxid)}, and no longer does`);
    }
    if (ends === undefined) continue;
    const { generation } = ends.header;
    const segments: Segment[] = [];
    for (const [sequence, afterZxid] of ends.header.segments.toReversed()) {
      const segment = onDisk.get(sequence);
      if (segment === undefined) return { generation, segments, absent: new Segment(folder, sequence) };
      segment.place(afterZxid, segments[0]?.afterZxid ?? ends.lastZxid);
      segments.unshift(segment);
    }
    return { generation, segments, absent: undefined };
  }
  if (mark.sequence > 0) throw new Damage(new Segment(folder, mark.sequence).path, 'it is missing');
  return { generation: 0, segments: [], absent: undefined };
}

async function loadSnapshot<T extends RecoveryTarget>({ path, zxid }: Snapshot, target: T): Promise<T> {
  const reader = await SnapshotReader.open(path, zxid);
  let next = reader.next();
  try {
    for (let chunk = await next; chunk !== 'end'; chunk = await next) {
      // The disk fetches one chunk while the target loads another.
      next = reader.next();
      target.loadChunk(chunk);
      reader.recycle(chunk);
    }
    target.endSnapshot(zxid);
    return target;
  } catch (error) {
    throw readFailure(path, error);
  } finally {
    await Promise.allSettled([next]);
    await reader.close();
  }
}

async function replay(segments: readonly Segment[], afterZxid: Zxid, target: RecoveryTarget): Promise<void> {
  let reachedZxid = afterZxid;
  for (const segment of segments) {
    if (segment.lastZxid <= reachedZxid) continue;
    await segment.scan(reachedZxid, READ_AHEAD_BYTES, (entry) => {
      if (entry.prevZxid !== reachedZxid) throw new MalformedError(`no entry follows ${hex(reachedZxid)}`);
      target.replay(entry);
      reachedZxid = entry.lastZxid;
      return true;
    });
  }
}

/** Loads the newest snapshot that is whole and that the log continues from. A log that starts at 0 needs none. */
async function loadBase<T extends RecoveryTarget>(
  stateFolder: string,
  log: FoundLog,
  snapshots: readonly Snapshot[],
  newTarget: () => T,
): Promise<{ target: T; zxid: Zxid; damages: Damage[] }> {
  const startZxid = log.segments[0]?.afterZxid ?? 0;
  const damages: Damage[] = [];
  for (const snapshot of snapshots.filter(({ zxid }) => zxid >= startZxid).reverse()) {
    const target = await orDamage(loadSnapshot(snapshot, newTarget()));
    if (!(target instanceof Damage)) return { target, zxid: snapshot.zxid, damages };
    damages.push(target);
  }
  if (startZxid === 0 && log.generation === 0) return { target: newTarget(), zxid: 0, damages };
  const lost = log.absent === undefined ? 'a snapshot' : `a snapshot or ${log.absent.path}`;
  throw damages[0] ?? new Damage(stateFolder, `${lost} is missing: nothing holds the state up to ${hex(startZxid)}`);
}

/** Rebuilds the whole state or throws `Damage`. It only reads, so a refusal repeats and a failed read costs nothing. */
export async function recover<T extends RecoveryTarget>(
  folders: Folders,
  mark: Mark,
  newTarget: () => T,
): Promise<Recovery<T>> {
  const onDisk = new Map<number, Segment>();
  for (const name of await namesIn(folders.log)) {
    const sequence = Segment.sequenceOf(name);
    if (sequence !== undefined) onDisk.set(sequence, new Segment(folders.log, sequence));
  }
  const log = await findLog(folders.log, onDisk, mark);
  const { generation, segments } = log;
  const everySnapshot = await listSnapshots(folders.state);
  const current = everySnapshot.filter((snapshot) => snapshot.generation === generation);
  const newest = current.at(-1);
  if (newest !== undefined && newest.zxid > (segments.at(-1)?.lastZxid ?? 0)) {
    throw new Damage(folders.log, `it ends before ${newest.path}`);
  }
  const { target, zxid, damages } = await loadBase(folders.state, log, current, newTarget);
  await replay(segments, zxid, target);
  for (const segment of segments) await segment.measure();

  const snapshots = current.filter(({ path }) => !damages.some((damage) => damage.path === path));
  const tidy = async (logger: Logger): Promise<void> => {
    for (const folder of [folders.state, folders.log]) {
      for (const name of await namesIn(folder)) if (name.endsWith(TEMPORARY)) await remove(join(folder, name));
    }
    for (const damage of damages) await setSnapshotAside(damage, logger);
    for (const snapshot of everySnapshot) if (snapshot.generation !== generation) await remove(snapshot.path);
    for (const segment of onDisk.values()) if (!segments.includes(segment)) await segment.destroy();
  };
  return { target, generation, segments, snapshots, snapshotZxid: zxid, tidy };
}
