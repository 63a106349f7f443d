import { isWithin } from '@rookery/protocol';
import { isSameAcl } from './acls.js';
import { type Content, type Entry, isSameData, rebase, type Source } from './contents.js';
import type { Unreadable } from './unreadable.js';
import { precedes } from './walk.js';

export interface Difference {
  readonly type: 'removed' | 'added' | 'changed';
  /** In the second tree, unless the node is only in the first. */
  readonly path: string;
  /** What has changed. */
  readonly fields?: readonly string[];
  readonly before?: Content;
  readonly after?: Content;
}

export interface DiffOptions {
  readonly acl: boolean;
  readonly ephemerals: boolean;
}

/** A place in a source. */
class Cursor {
  /** Undefined when the batch is used up. */
  entry: Entry | undefined;
  /** The entry's path from the root. */
  key = '';
  hasEnded = false;
  readonly #root: string;
  readonly #batches: AsyncIterator<Entry[]>;
  readonly #withEphemerals: boolean;
  #batch: Entry[] = [];
  #next = 0;

  constructor({ root, batches }: Source, withEphemerals: boolean) {
    this.#root = root;
    this.#batches = batches[Symbol.asyncIterator]();
    this.#withEphemerals = withEphemerals;
  }

  get isReady(): boolean {
    return this.entry !== undefined || this.hasEnded;
  }

  advance(): void {
    this.entry = this.#batch[this.#next++];
    if (this.entry !== undefined) this.key = rebase(this.entry.path, this.#root, '/');
  }

  async fill(): Promise<void> {
    while (!this.isReady) {
      const result = await this.#batches.next();
      this.hasEnded = result.done === true;
      const batch = result.done ? [] : result.value;
      this.#batch = batch.filter((entry) => this.#withEphemerals || entry.isUnreadable || !entry.isEphemeral);
      this.#next = 0;
      this.advance();
    }
  }

  async close(): Promise<void> {
    await this.#batches.return?.();
  }
}

/** Merges two sources. What lies at or below a node that one of them could not read is unknown, and so no difference. */
export async function* differences(
  first: Source,
  second: Source,
  options: DiffOptions,
  unreadable: Unreadable,
): AsyncGenerator<Difference[]> {
  const [a, b] = [new Cursor(first, options.ephemerals), new Cursor(second, options.ephemerals)];
  let unknown: string | undefined;
  try {
    while (!a.hasEnded || !b.hasEnded) {
      await Promise.all([a.fill(), b.fill()]);
      const found: Difference[] = [];
      while (a.isReady && b.isReady && (a.entry || b.entry)) {
        const key = a.entry && (!b.entry || a.key === b.key || precedes(a.key, b.key)) ? a.key : b.key;
        const [before, after] = [a, b].map((cursor) => (cursor.key === key ? cursor.entry : undefined));
        if (before) a.advance();
        if (after) b.advance();
        if (unknown !== undefined && isWithin(key, unknown)) continue;
        if (before?.isUnreadable || after?.isUnreadable) {
          unknown = key;
          unreadable.add((before?.isUnreadable ? before : after!).path, 'could not be read, so it is not compared');
          continue;
        }
        const difference = compare(before, after, options);
        if (difference !== undefined) found.push(difference);
      }
      yield found;
    }
  } finally {
    await Promise.all([a.close(), b.close()]);
  }
}

function compare(
  before: Content | undefined,
  after: Content | undefined,
  options: DiffOptions,
): Difference | undefined {
  if (after === undefined) return before && { type: 'removed', path: before.path, before };
  if (before === undefined) return { type: 'added', path: after.path, after };
  const fields = [];
  if (!isSameData(before.data, after.data)) fields.push('data');
  if (options.acl && before.acl && after.acl && !isSameAcl(before.acl, after.acl)) fields.push('acl');
  if (before.isEphemeral !== after.isEphemeral) fields.push('ephemeral');
  return fields.length > 0 ? { type: 'changed', path: after.path, fields, before, after } : undefined;
}
