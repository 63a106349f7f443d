import { is, parseJson } from '@rookery/codec';
import { type AclEntry, OPEN_ACL } from '@rookery/protocol';
import { type MapKey, mapKeyOf } from '../text-map.js';
import { hashText } from '../tree/hash.js';
import { Grants } from './grants.js';

const keyShape = is.list(is.tuple(is.number, is.string, is.string));

const entriesOf = (key: string): AclEntry[] =>
  parseJson(key, keyShape, 'a stored ACL').map(([perms, scheme, id]) => ({ perms, scheme, id }));

/** An ACL. Every node may have its own, so it holds little more than its text until a check needs its index. */
export class Acl {
  static readonly OPEN = new Acl(OPEN_ACL);

  /** The list as text: equal for equal lists, and the form that is stored. */
  readonly key: string;
  /** What a `Map` of ACLs is keyed by. */
  readonly mapKey: MapKey;
  readonly hash: number;
  readonly entryCount: number;
  readonly worldPerms: number = 0;
  #grants: Grants | undefined;

  constructor(entries: readonly AclEntry[]) {
    this.key = JSON.stringify(entries.map(({ perms, scheme, id }) => [perms, scheme, id]));
    this.hash = hashText(this.key);
    this.mapKey = mapKeyOf(this.key);
    this.entryCount = entries.length;
    for (const { perms, scheme, id } of entries) if (scheme === 'world' && id === 'anyone') this.worldPerms |= perms;
  }

  get grants(): Grants {
    return (this.#grants ??= new Grants(this.entries()));
  }

  /** Parses them anew on each call. */
  entries(): readonly AclEntry[] {
    return this === Acl.OPEN ? OPEN_ACL : entriesOf(this.key);
  }

  static fromKey(key: string): Acl {
    return key === Acl.OPEN.key ? Acl.OPEN : new Acl(entriesOf(key));
  }
}
