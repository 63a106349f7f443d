import { FIRST_VERSION } from '@rookery/codec';
import type { SnapshotSink } from '@rookery/consensus';
import { invariant, type Zxid } from '@rookery/protocol';
import { isOutOfSpace } from './errors.js';
import { moveDurably, remove } from './files.js';
import type { FormatStamp } from './format-stamp.js';
import type { Handles } from './handles.js';
import type { SegmentedLog } from './segmented-log.js';
import { SnapshotReader, SnapshotWriter } from './snapshot-file.js';
import type { SnapshotFolder } from './snapshot-folder.js';
import type { Space } from './space.js';
import type { Tasks } from './tasks.js';
import type { Volume } from './volume.js';

export interface SinkParts {
  readonly snapshots: SnapshotFolder;
  readonly log: SegmentedLog;
  readonly space: Space;
  readonly volume: Volume;
  readonly format: FormatStamp;
  readonly handles: Handles;
  readonly tasks: Tasks;
}

/** Writes a snapshot under a temporary name, which it loses only once it is whole and durable. */
export function createSink(
  parts: SinkParts,
  zxid: Zxid,
  { isOwn = false, version = FIRST_VERSION } = {},
): SnapshotSink {
  const { snapshots, log, space, volume, format, handles, tasks } = parts;
  const draft = snapshots.startDraft(zxid, isOwn);
  const startedAt = performance.now();
  let opened: Promise<SnapshotWriter> | undefined;
  let finished: Promise<number> | undefined;
  let reader: SnapshotReader | undefined;
  let lent: Buffer | undefined;
  let isGivenUp = false;
  let offeredBytes = 0;
  const writer = (): Promise<SnapshotWriter> => (opened ??= SnapshotWriter.create(draft.path, zxid));

  const removeFile = (): Promise<void> => {
    const removed = (async () => {
      await (await opened?.catch(() => undefined))?.close();
      await reader?.close();
      await remove(draft.path);
    })();
    volume.removing(draft.bytes, removed);
    draft.clear();
    return removed;
  };
  const discard = (): Promise<void> => {
    snapshots.endDraft(draft);
    return removeFile();
  };
  const handle = handles.open(draft.path, discard);

  /** The log still holds all that a member's own snapshot would, so lack of room for one is not fatal. */
  const giveUp = (): Promise<void> => {
    isGivenUp = true;
    return removeFile();
  };
  const giveUpIfFull = async (error: unknown): Promise<undefined> => {
    if (!isOwn || !isOutOfSpace(error)) throw error;
    await giveUp();
  };

  const append = async (chunk: Buffer): Promise<void> => {
    offeredBytes += chunk.length;
    if (isGivenUp) return;
    if (!(await space.makeRoomForSnapshot(chunk.length, draft)) && isOwn) return giveUp();
    draft.grow(chunk.length);
    const written = writer().then((file) => file.append(chunk));
    await volume.writing(chunk.length, written).catch(giveUpIfFull);
  };
  const finish = (): Promise<number> => (finished ??= writer().then((file) => file.finish()));
  const readBack = async (): Promise<Buffer | 'end'> => {
    await finish();
    const file = (reader ??= await SnapshotReader.open(draft.path, zxid));
    if (lent !== undefined) file.recycle(lent);
    const chunk = await tasks.read(() => file.next());
    if (chunk === 'end') await file.close();
    else lent = chunk;
    return chunk;
  };
  const publish = async (generation: number): Promise<string> => {
    const path = snapshots.pathOf(generation, zxid);
    // As a chore, it cannot overtake the removal of an earlier file of that name.
    await tasks.chore(path, () => moveDurably(draft.path, path));
    handle.forget();
    return path;
  };
  const add = (path: string, bytes: number): void => {
    snapshots.endDraft(draft);
    snapshots.add({ path, generation: log.generation, zxid, bytes });
    space.snapshotKept(performance.now() - startedAt);
  };
  const keep = async (): Promise<'no room' | undefined> => {
    invariant(zxid <= log.lastZxid, 'the log holds the zxid of a kept snapshot');
    const bytes = isGivenUp ? undefined : await finish().catch(giveUpIfFull);
    if (bytes === undefined) {
      handle.forget();
      snapshots.endDraft(draft);
      space.snapshotGivenUp(offeredBytes);
      return 'no room';
    }
    add(await publish(log.generation), bytes);
    await space.review();
    return undefined;
  };
  const install = async (): Promise<void> => {
    invariant(!isOwn, "only a leader's snapshot is installed");
    const bytes = await finish();
    // No release reads a draft, so a transfer that is called off need not raise the format.
    await format.raiseTo(version);
    const path = await publish(log.generation + 1);
    await log.startOver(zxid);
    add(path, bytes);
  };
  return {
    append: (chunk, done) => handle.run(() => append(chunk), done),
    readBack: (done) => handle.run(readBack, done),
    keep: (done) => handle.run(keep, done),
    install: (done) => handle.run(install, done),
    abort: handle.release,
  };
}
