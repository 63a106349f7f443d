import { is, parseJson } from '@rookery/codec';
import { type AclEntry, OPEN_ACL } from '@rookery/protocol';
import { hashText } from '../tree/hash.js';
import { type Network, parseNetwork } from './ip.js';

const keyShape = is.list(is.tuple(is.number, is.string, is.string));

/** An ACL, indexed once so that checks against it are fast. */
export class Acl {
  static readonly OPEN = new Acl(OPEN_ACL);

  readonly entries: readonly AclEntry[];
  /** The list as text: equal for equal lists, and the form that is stored. */
  readonly key: string;
  readonly hash: number;
  readonly worldPerms: number = 0;
  /** By `scheme:id`, for the schemes that match on equality. */
  readonly identityPerms = new Map<string, number>();
  readonly networkPerms: (readonly [Network, number])[] = [];

  constructor(entries: readonly AclEntry[]) {
    this.entries = entries;
    this.key = JSON.stringify(entries.map(({ perms, scheme, id }) => [perms, scheme, id]));
    this.hash = hashText(this.key);
    for (const { perms, scheme, id } of entries) {
      const identity = `${scheme}:${id}`;
      const network = scheme === 'ip' ? parseNetwork(id) : undefined;
      if (identity === 'world:anyone') this.worldPerms |= perms;
      else if (network !== undefined) this.networkPerms.push([network, perms]);
      else this.#grant(identity, perms);
      // As in ZooKeeper, the SASL user `super` may do whatever any SASL user may.
      if (scheme === 'sasl') this.#grant('sasl:super', perms);
    }
  }

  #grant(identity: string, perms: number): void {
    this.identityPerms.set(identity, (this.identityPerms.get(identity) ?? 0) | perms);
  }

  static fromKey(key: string): Acl {
    if (key === Acl.OPEN.key) return Acl.OPEN;
    const entries = parseJson(key, keyShape, 'a stored ACL');
    return new Acl(entries.map(([perms, scheme, id]) => ({ perms, scheme, id })));
  }
}
