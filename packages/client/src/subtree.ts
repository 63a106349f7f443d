import { childPath, isWithin } from '@rookery/protocol';
import { hasCode, ignoring, invalidArgument } from './errors.js';
import { type ChildrenPage, getChildren, getChildrenPage } from './operations/reads.js';
import { deleteNode, deleteSubtree } from './operations/writes.js';
import type { Link } from './session/link.js';

const BATCH = 1000;

export function* batches<T>(items: readonly T[]): Generator<T[]> {
  for (let at = 0; at < items.length; at += BATCH) yield items.slice(at, at + BATCH);
}

/** Apache ZooKeeper cannot list children in pages, so its one reply is cut into pages here. */
export async function* childPages(
  link: Link,
  path: string,
  size = 10_000,
  signal?: AbortSignal,
): AsyncGenerator<string[]> {
  if (!link.extensions.includes('childrenPage')) {
    const names = await link.submit(getChildren(path), signal);
    for (let at = 0; at < names.length; at += size) yield names.slice(at, at + size);
    return;
  }
  let after: Buffer | null = null;
  do {
    const page: ChildrenPage = await link.submit(getChildrenPage(path, after, size), signal);
    if (page.names.length > 0) yield page.names;
    after = page.next;
  } while (after !== null);
}

/** Returns how many nodes were deleted. */
export async function deleteRecursive(link: Link, path: string, signal?: AbortSignal): Promise<number> {
  if (path === '/' || isWithin(path, '/zookeeper')) throw invalidArgument(`${path} cannot be deleted`);
  if (!link.extensions.includes('deleteRecursive')) return deleteOneByOne(link, path, signal);
  let { deleted: total, done } = await link.submit(deleteSubtree(path), signal);
  while (!done) {
    const step = await link.submit(deleteSubtree(path), signal).catch(ignoring('NO_NODE'));
    total += step?.deleted ?? 0;
    done = step?.done ?? true;
  }
  return total;
}

/** Most nodes are leaves, so each is first simply deleted, and listed only if that fails. */
async function deleteOneByOne(link: Link, path: string, signal?: AbortSignal): Promise<number> {
  for (let total = 0; ;) {
    try {
      await link.submit(deleteNode(path), signal);
      return total + 1;
    } catch (error) {
      if (total > 0 && hasCode(error, 'NO_NODE')) return total;
      if (!hasCode(error, 'NOT_EMPTY')) throw error;
    }
    for (const names of batches(await link.submit(getChildren(path), signal))) {
      const deletions = names.map((name) =>
        deleteOneByOne(link, childPath(path, name), signal).catch(ignoring('NO_NODE')),
      );
      for (const deleted of await Promise.all(deletions)) total += deleted ?? 0;
    }
  }
}
