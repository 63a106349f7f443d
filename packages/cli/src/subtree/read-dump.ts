import { createReadStream } from 'node:fs';
import { isWithin, parentOf } from '@rookery/protocol';
import { UsageError } from '../failure.js';
import type { Entry, Source } from './contents.js';
import { END, entryIn, fieldsIn, rootIn } from './dump-format.js';
import { textLines } from './text-lines.js';
import { precedes } from './walk.js';

/** Opens a dump, or standard input for `-`. Its batches fail at the first line that is wrong, or if it has no end. */
export async function readDump(file: string): Promise<Source> {
  const batches = entriesIn(file);
  // A dump that has no root has failed by now.
  const first = (await batches.next()).value as Entry[];
  async function* all() {
    try {
      yield first;
      yield* batches;
    } finally {
      await batches.return();
    }
  }
  return { root: first[0]!.path, batches: all() };
}

async function* entriesIn(file: string): AsyncGenerator<Entry[], void> {
  const parser = new Parser();
  try {
    for await (const lines of textLines(file === '-' ? process.stdin : createReadStream(file))) {
      const entries = lines.map((line) => parser.parse(line)).filter((entry) => entry !== undefined);
      if (entries.length > 0) yield entries;
    }
    parser.finish();
  } catch (error) {
    const { message, code, syscall } = error as NodeJS.ErrnoException;
    let problem = syscall === undefined ? message : `cannot be read (${code})`;
    if (code === 'ERR_ENCODING_INVALID_ENCODED_DATA') problem = 'is cut short, compressed, or not in UTF-8 or UTF-16';
    throw new UsageError(`${file === '-' ? 'standard input' : file}: ${problem}`);
  }
}

/** Holds a dump to the order of a walk, on which loading and comparing rely. */
class Parser {
  #lineNumber = 0;
  #root: string | undefined;
  #previous: Entry | undefined;
  #hasEnded = false;

  parse(line: string): Entry | undefined {
    this.#lineNumber++;
    try {
      return line.trim() === '' ? undefined : this.#parse(line);
    } catch (error) {
      throw new Error(`line ${this.#lineNumber}: ${(error as Error).message}`);
    }
  }

  finish(): void {
    if (this.#root === undefined) throw new Error('is empty');
    if (!this.#hasEnded) throw new Error(`is cut short: its last line is not ${JSON.stringify(END)}`);
    if (this.#previous === undefined) throw new Error('has no nodes');
  }

  #parse(line: string): Entry | undefined {
    if (this.#hasEnded) throw new Error('it comes after the end of the dump');
    const fields = fieldsIn(line);
    if (this.#root === undefined) this.#root = rootIn(fields);
    else if (fields.end === true) this.#hasEnded = true;
    else return (this.#previous = this.#placed(entryIn(fields), this.#root));
    return undefined;
  }

  #placed(entry: Entry, root: string): Entry {
    const { path } = entry;
    const previous = this.#previous;
    if (previous === undefined) {
      if (path !== root) throw new Error(`the first node must be the root, ${root}`);
      return entry;
    }
    if (!isWithin(path, root)) throw new Error(`${path} is outside the root, ${root}`);
    if (!precedes(previous.path, path)) {
      throw new Error(`${path} cannot follow ${previous.path}: nodes go depth first, sorted by name, each once`);
    }
    const parent = parentOf(path);
    if (!isWithin(previous.path, parent)) throw new Error(`the parent of ${path} is missing`);
    if (previous.path === parent && (previous.isUnreadable || previous.isEphemeral)) {
      throw new Error(`${parent} is ephemeral or unreadable, so it can have no children`);
    }
    return entry;
  }
}
