import type { Acl } from './acl.js';
import { type IpAddress, isInNetwork, parseAddress } from './ip.js';

export const SUPER_IDENTITY = 'super:';

/** If checking an ACL takes more comparisons than this, the caller remembers the result. */
const MAX_REPEATED_COMPARISONS = 16;

/** Who sends a request: the connection's address and what it has authenticated as. */
export class Caller {
  /** Each is `scheme:id`. The first is the `ip` one. */
  readonly identities: readonly string[];
  readonly #mayDoAnything: boolean;
  #address: IpAddress | undefined;
  #judged: WeakMap<Acl, number> | undefined;

  constructor(identities: readonly string[], skipAcl: boolean) {
    this.identities = identities;
    this.#mayDoAnything = skipAcl || identities.includes(SUPER_IDENTITY);
  }

  /** Whether `acl` grants at least one of `perms`. */
  may(perms: number, acl: Acl): boolean {
    if ((acl.worldPerms & perms) !== 0 || this.#mayDoAnything) return true;
    if (this.identities.length + acl.grants.networks.length <= MAX_REPEATED_COMPARISONS) {
      return (this.#grantedBy(acl) & perms) !== 0;
    }
    const judged = (this.#judged ??= new WeakMap());
    if (!judged.has(acl)) judged.set(acl, this.#grantedBy(acl));
    return (judged.get(acl)! & perms) !== 0;
  }

  #grantedBy({ grants }: Acl): number {
    let granted = 0;
    for (const identity of this.identities) granted |= grants.permsOf(identity);
    for (const [network, perms] of grants.networks) {
      if ((perms & ~granted) === 0) continue;
      this.#address ??= parseAddress(splitIdentity(this.identities[0] ?? '').id);
      if (this.#address !== undefined && isInNetwork(this.#address, network)) granted |= perms;
    }
    return granted;
  }
}

export function splitIdentity(identity: string): { scheme: string; id: string } {
  const colon = identity.indexOf(':');
  return { scheme: identity.slice(0, colon), id: identity.slice(colon + 1) };
}
