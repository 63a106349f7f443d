import { ABORTABLE, check, integer } from '../arguments.js';
import { removeMetaData } from '../envelope.js';
import { ignoring, RookeryError } from '../errors.js';
import { getData } from '../operations/reads.js';
import type { Abortable } from '../options.js';
import type { Link } from '../session/link.js';
import { untilUncontested } from './update.js';
import { writeOnce } from './writes.js';

const AMOUNT = integer(Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER);

/** A whole number, kept as decimal text. A node that is missing or empty counts as 0. */
export class Counter {
  readonly #link: Link;
  readonly #path: string;
  readonly #node: string;

  constructor(link: Link, path: string) {
    this.#link = link;
    this.#path = path;
    this.#node = link.chroot.toServer(path);
  }

  async get(options?: Abortable): Promise<number> {
    check('options', options, ABORTABLE);
    const node = await this.#link.submit(getData(this.#node, false), options?.signal).catch(ignoring('NO_NODE'));
    return this.#parse(node?.data ?? null);
  }

  /** Adds exactly once, and returns the new value. */
  async add(amount = 1, options?: Abortable): Promise<number> {
    check('amount', amount, AMOUNT);
    check('options', options, ABORTABLE);
    const [link, path, signal] = [this.#link, this.#path, options?.signal];
    return untilUncontested(link, path, { initial: '', signal }, async ({ data, stat: { version } }) => {
      const value = this.#parse(data) + amount;
      if (!Number.isSafeInteger(value))
        throw new RookeryError('INVALID_ARGUMENT', 'the counter would overflow', { path });
      const set = { type: 'set', path, data: String(value), version } as const;
      return () => writeOnce(link, link.session, path, [set], signal).then(() => value);
    });
  }

  #parse(data: Buffer | null): number {
    const text = removeMetaData(data)?.toString().trim() ?? '';
    if (/^(-?\d+)?$/.test(text) && Number.isSafeInteger(Number(text))) return Number(text);
    throw new RookeryError('INVALID_ARGUMENT', 'the data is not a whole number in decimal', { path: this.#path });
  }
}
