import type { AclEntry, Client, Identity } from '@rookery/client';
import { Perm } from '@rookery/protocol';
import { userOf } from './acls.js';

/** Enough to compare a node, write it, create its children and then set its ACL. */
const LOADING_PERMS = Perm.Create | Perm.Read | Perm.Write | Perm.Admin;

/** Who a session is to the ensemble's ACLs. */
export class Self {
  /** Lets this session into a node while it is loaded: by its credentials, or else by its address. */
  readonly pass: AclEntry;
  readonly #identities: readonly Identity[];

  static async of(zk: Client): Promise<Self> {
    return new Self(await zk.whoAmI());
  }

  private constructor(identities: readonly Identity[]) {
    const address = identities.find(({ scheme }) => scheme === 'ip');
    const loggedIn = identities.filter(({ scheme }) => scheme !== 'ip');
    this.#identities = loggedIn.length > 0 ? loggedIn : identities;
    this.pass = { scheme: 'auth', id: '', ...(loggedIn.length > 0 ? {} : address), perms: LOADING_PERMS };
  }

  readonly isOwn = (entry: AclEntry): boolean =>
    this.#identities.some(({ scheme, id }) => scheme === entry.scheme && id === userOf(entry));
}
