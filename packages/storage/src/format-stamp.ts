import { join } from 'node:path';
import { FIRST_VERSION, is, requireKnownVersion, seal, SUPPORTED_VERSIONS } from '@rookery/codec';
import { invariant } from '@rookery/protocol';
import { Damage, ioFailure, orDamage } from './errors.js';
import { readSealed, remove, replaceFile } from './files.js';

/** Every later version must keep this file a sealed list that starts with the version. */
async function readVersion(path: string): Promise<number> {
  const [version] = await readSealed(path, is.anyList);
  if (!is.natural(version) || version < FIRST_VERSION) throw new Damage(path, 'it names no known format');
  try {
    requireKnownVersion(version, SUPPORTED_VERSIONS.newest, 'its folder');
  } catch (error) {
    throw ioFailure(path, error);
  }
  return version;
}

/**
 * The `format` file of each folder. It gives the highest ensemble version of anything that the store has held, so that
 * a release which does not know that version stops before it opens another file. It rises only just before such data
 * is written: until then, the member can go back to the older release.
 */
export class FormatStamp {
  readonly #paths: readonly string[];
  /** The lower of the two files' versions, which differ after a crash between their writes. 0 until they are read. */
  #version = 0;

  constructor(roots: readonly string[]) {
    this.#paths = roots.map((root) => join(root, 'format'));
  }

  /** The highest version in any of the files that is there and sound. Throws NEWER_FORMAT if that is unknown. */
  async peek(): Promise<number> {
    let highest = FIRST_VERSION;
    for (const path of this.#paths) {
      const version = await orDamage(readVersion(path));
      if (!(version instanceof Damage)) highest = Math.max(highest, version);
    }
    return highest;
  }

  /** Throws `Damage` unless every file is sound. */
  async load(): Promise<void> {
    const versions = [];
    for (const path of this.#paths) versions.push(await readVersion(path));
    this.#version = Math.min(...versions);
  }

  /** Writes the files of a new store. One that replaces a store that was set aside keeps that store's version. */
  async create(): Promise<void> {
    await this.#write(await this.peek());
  }

  /** Whether data of `version` may be written without `raiseTo`. */
  covers(version: number): boolean {
    return version <= this.#version;
  }

  async raiseTo(version: number): Promise<void> {
    invariant(version <= SUPPORTED_VERSIONS.newest, 'a store is given only versions that it can read back');
    if (!this.covers(version)) await this.#write(Math.max(version, await this.peek()));
  }

  async erase(): Promise<void> {
    for (const path of this.#paths) await remove(path);
  }

  async #write(version: number): Promise<void> {
    for (const path of this.#paths) await replaceFile(path, seal([version]));
    this.#version = version;
  }
}
