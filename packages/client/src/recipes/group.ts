import { isDeepStrictEqual } from 'node:util';
import { childPath } from '@rookery/protocol';
import { ABORTABLE, BOOLEAN, check, DATA, optionsOf, rule } from '../arguments.js';
import { ignoring } from '../errors.js';
import { getData } from '../operations/reads.js';
import type { Data } from '../operations/writes.js';
import type { Abortable } from '../options.js';
import type { Link } from '../session/link.js';
import { GroupEntry, type Membership } from './group-entry.js';
import { childrenIfAny, observe, type Reader, readingOnce, type Watcher } from './reader.js';

export interface Member {
  readonly name: string;
  readonly data: Buffer | null;
}

export interface JoinOptions extends Abortable {
  /** If the name is taken, as by this program's last run, waits until it is free. */
  readonly wait?: boolean | undefined;
}

const JOIN_OPTIONS = optionsOf<JoinOptions>({ wait: BOOLEAN });
const NAME = rule(
  'a name that is not empty and has no slash',
  (name) => typeof name === 'string' && /^[^/]+$/.test(name),
);

/** The live members of a group, each an ephemeral node under its path. */
export class Group {
  readonly #link: Link;
  readonly #path: string;
  readonly #directory: string;

  constructor(link: Link, path: string) {
    this.#link = link;
    this.#path = path;
    this.#directory = link.chroot.toServer(path);
  }

  /** Adds an entry, and puts it back in each new session. Without `wait`, a name that is taken is NODE_EXISTS. */
  async join(name: string, data: Data = '', options?: JoinOptions): Promise<Membership> {
    check('name', name, NAME);
    check('data', data, DATA);
    check('options', options, JOIN_OPTIONS);
    const entry = new GroupEntry(this.#link, childPath(this.#path, name), data);
    await entry.join(options?.wait ?? false, options?.signal);
    return entry;
  }

  /** In order of name. */
  async members(options?: Abortable): Promise<Member[]> {
    check('options', options, ABORTABLE);
    return this.#read(readingOnce(this.#link, options?.signal), () => undefined);
  }

  /** The members now, and again whenever one joins, leaves or has its data changed. */
  async *observe(options?: Abortable): AsyncGenerator<Member[]> {
    check('options', options, ABORTABLE);
    let last: Member[] | undefined;
    const read = (watcher: Watcher) => {
      const known = new Map(last?.map((member) => [member.name, member]));
      return this.#read(watcher, (name, path) => (watcher.isWatching(path) ? known.get(name) : undefined));
    };
    for await (const members of observe(this.#link, options?.signal, read)) {
      if (!isDeepStrictEqual(members, last)) yield [...members];
      last = members;
    }
  }

  async #read(reader: Reader, unchanged: (name: string, path: string) => Member | undefined): Promise<Member[]> {
    const unwrap = this.#link.settings.identifier !== undefined;
    const names = await childrenIfAny(reader, this.#directory);
    const members = names.sort().map(async (name) => {
      const path = childPath(this.#directory, name);
      const member = unchanged(name, path);
      if (member !== undefined) return [member];
      const node = await reader.send(getData(path, unwrap, reader.arm(path))).catch(ignoring('NO_NODE'));
      return node === undefined ? [] : [{ name, data: node.data }];
    });
    return (await Promise.all(members)).flat();
  }
}
