import type { Stat } from '@rookery/protocol';
import { check, DATA, FUNCTION, optionsOf } from '../arguments.js';
import { hasCode } from '../errors.js';
import { getData, type NodeData } from '../operations/reads.js';
import { type Data, setData } from '../operations/writes.js';
import type { Abortable } from '../options.js';
import type { Link } from '../session/link.js';
import { Wakeup } from '../signals.js';
import { ensure } from './writes.js';

export interface UpdateOptions extends Abortable {
  /** If the node is missing, it is first created with this data, and its ancestors too. */
  readonly initial?: Data | undefined;
}

/** Returns the new data. It may be called several times, so it should have no other effect. */
export type Updater = (data: Buffer | null, stat: Stat) => Data | Promise<Data>;

const UPDATE_OPTIONS = optionsOf<UpdateOptions>({ initial: DATA });
const MAX_PAUSE_MS = 128;

export async function update(link: Link, path: string, change: Updater, options?: UpdateOptions): Promise<NodeData> {
  check('change', change, FUNCTION);
  check('options', options, UPDATE_OPTIONS);
  return untilUncontested(link, path, options ?? {}, async ({ data, stat }) => {
    const changed = await change(data, stat);
    check("the change's result", changed, DATA);
    const write = setData(link, link.chroot.toServer(path), changed, stat.version);
    const written = changed === null ? null : Buffer.from(changed);
    return async () => ({ data: written, stat: await link.submit(write, options?.signal) });
  });
}

/**
 * Reads a node, has `prepare` make a write that depends on its version, and starts again if the node has changed. The
 * write is a step of its own, so that an error from the application's code is never taken for a conflict.
 */
export function untilUncontested<T>(
  link: Link,
  path: string,
  { initial, signal }: UpdateOptions,
  prepare: (node: NodeData) => Promise<() => Promise<T>>,
): Promise<T> {
  const read = getData(link.chroot.toServer(path), link.settings.identifier !== undefined);
  return inTurn(link, path, signal, async () => {
    for (let pauseMs = 1; ; pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS)) {
      let node: NodeData;
      try {
        node = await link.submit(read, signal);
      } catch (error) {
        if (initial === undefined || !hasCode(error, 'NO_NODE')) throw error;
        await ensure(link, path, initial, signal);
        continue;
      }
      const write = await prepare(node);
      try {
        return await write();
      } catch (error) {
        if (!hasCode(error, 'BAD_VERSION', 'NO_NODE')) throw error;
      }
      // Without a random pause, all who lost would collide again.
      await new Promise<void>((resolve) => link.host.after(link.host.random() * pauseMs, resolve));
    }
  });
}

const lastTurns = new WeakMap<Link, Map<string, Promise<unknown>>>();

/** One client's updates of a node take turns. Side by side, n of them would need about n² writes. */
function inTurn<T>(link: Link, path: string, signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  const lastByPath = lastTurns.get(link) ?? new Map<string, Promise<unknown>>();
  lastTurns.set(link, lastByPath);
  const previous = lastByPath.get(path);
  const wakeup = new Wakeup();
  void previous?.then(wakeup.raise);
  const result = previous === undefined ? work() : wakeup.wait(signal ?? link.signal).then(work);
  const turn: Promise<unknown> = Promise.allSettled([previous, result]).then(
    () => lastByPath.get(path) === turn && lastByPath.delete(path),
  );
  lastByPath.set(path, turn);
  return result;
}
