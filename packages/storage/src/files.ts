import { type FileHandle, lstat, mkdir, open, readdir, readFile, rename, rmdir, stat, unlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Shape } from '@rookery/codec';
import { codeOf, readFailure } from './errors.js';
import { unsealKnown } from './known-record.js';

/** Ends the name of whatever is half made or half removed. */
export const TEMPORARY = '.tmp';

export async function unlessMissing<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

export const exists = async (path: string): Promise<boolean> => (await unlessMissing(stat(path))) !== undefined;

export const namesIn = async (folder: string): Promise<string[]> => (await unlessMissing(readdir(folder))) ?? [];

export const sizeOf = async (file: string): Promise<number> => (await unlessMissing(stat(file)))?.size ?? 0;

/** The space that a file or folder takes, without the holes in it. */
export async function usedBytesOf(path: string): Promise<number> {
  const found = await unlessMissing(lstat(path));
  if (found === undefined) return 0;
  if (!found.isDirectory()) return Math.min(found.size, found.blocks * 512);
  let bytes = 0;
  for (const name of await namesIn(path)) bytes += await usedBytesOf(join(path, name));
  return bytes;
}

/** Fills `buffer`, and returns less of it only at the end of the file. One read may stop short anywhere. */
export async function readAt(file: FileHandle, buffer: Buffer, position: number): Promise<Buffer> {
  let filled = 0;
  while (filled < buffer.length) {
    const { bytesRead } = await file.read(buffer, filled, buffer.length - filled, position + filled);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return buffer.subarray(0, filled);
}

export async function syncFile(path: string): Promise<void> {
  const handle = await open(path, 'r+');
  await handle.datasync().finally(() => handle.close());
}

/** Returns false on a file system that has no such call, such as CIFS. There is nothing more to ask of one. */
export async function syncFolder(folder: string): Promise<boolean> {
  const handle = await open(folder, 'r');
  try {
    await handle.sync();
    return true;
  } catch (error) {
    if (['EINVAL', 'ENOTSUP', 'ENOSYS'].includes(String(codeOf(error)))) return false;
    throw error;
  } finally {
    await handle.close();
  }
}

/** Durably makes a folder and its missing parents. */
export async function makeFolder(folder: string, mode?: number): Promise<void> {
  if (await exists(folder)) return;
  await makeFolder(dirname(folder));
  // With `recursive`, Node reports most failures as ENOENT, a read-only file system among them.
  await mkdir(folder, { mode }).catch((error: unknown) => {
    // Another member may be making the same parent.
    if (codeOf(error) !== 'EEXIST') throw error;
  });
  await syncFolder(dirname(folder));
}

export async function moveDurably(from: string, to: string): Promise<void> {
  await rename(from, to);
  await syncFolder(dirname(to));
  if (dirname(from) !== dirname(to)) await syncFolder(dirname(from));
}

/** A crash leaves the old file or the new one. */
export async function replaceFile(path: string, bytes: Buffer): Promise<void> {
  const handle = await open(path + TEMPORARY, 'w');
  try {
    await handle.writeFile(bytes);
    await handle.datasync();
  } finally {
    await handle.close();
  }
  await moveDurably(path + TEMPORARY, path);
}

/** Removes a file or folder, one call at a time: `fs.rm` would fill the thread pool that log writes wait in. */
export async function remove(path: string): Promise<void> {
  const found = await unlessMissing(lstat(path));
  if (found === undefined) return;
  if (found.isDirectory()) for (const name of await namesIn(path)) await remove(join(path, name));
  // An operator may be deleting the same files.
  await unlessMissing(found.isDirectory() ? rmdir(path) : unlink(path));
}

/** Throws `Damage` unless the file holds one sealed list, and NEWER_FORMAT if that has another shape. */
export async function readSealed<T>(path: string, shape: Shape<T>): Promise<T> {
  try {
    return unsealKnown(await readFile(path), shape, 'it');
  } catch (error) {
    throw readFailure(path, error);
  }
}

/** A number as part of a file's name, such that names sort as their numbers do. */
export const sortable = (value: number): string => value.toString(16).padStart(16, '0');
