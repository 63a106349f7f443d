import type { Acl } from './acl.js';
import { type IpAddress, isInNetwork, parseAddress } from './ip.js';

export const SUPER_IDENTITY = 'super:';

/** Who sends a request: the connection's address and what it has authenticated as. */
export class Caller {
  /** Each is `scheme:id`. The first is the `ip` one. */
  readonly identities: readonly string[];
  readonly #mayDoAnything: boolean;
  #address: IpAddress | undefined;

  constructor(identities: readonly string[], skipAcl: boolean) {
    this.identities = identities;
    this.#mayDoAnything = skipAcl || identities.includes(SUPER_IDENTITY);
  }

  /** Whether `acl` grants at least one of `perms`. */
  may(perms: number, acl: Acl): boolean {
    if ((acl.worldPerms & perms) !== 0 || this.#mayDoAnything) return true;
    for (const identity of this.identities) {
      if (((acl.identityPerms.get(identity) ?? 0) & perms) !== 0) return true;
    }
    for (const [network, granted] of acl.networkPerms) {
      if ((granted & perms) === 0) continue;
      this.#address ??= parseAddress(splitIdentity(this.identities[0] ?? '').id);
      if (this.#address !== undefined && isInNetwork(this.#address, network)) return true;
    }
    return false;
  }
}

export function splitIdentity(identity: string): { scheme: string; id: string } {
  const colon = identity.indexOf(':');
  return { scheme: identity.slice(0, colon), id: identity.slice(colon + 1) };
}
