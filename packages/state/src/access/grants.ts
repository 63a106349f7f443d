import type { AclEntry } from '@rookery/protocol';
import { TextMap } from '../text-map.js';
import { type Network, parseNetwork } from './ip.js';

/** Up to this many identities are searched in a list, which takes far less memory than a map. */
const MAX_LISTED = 8;

type Grant<To> = readonly [to: To, perms: number];
const NO_NETWORKS: readonly Grant<Network>[] = [];

/** What an ACL allows to whom, indexed so that checks are fast. */
export class Grants {
  readonly networks: readonly Grant<Network>[];
  /** By `scheme:id`, for the schemes that match on equality. */
  readonly #identities: TextMap<number> | readonly Grant<string>[];

  constructor(entries: readonly AclEntry[]) {
    const networks: Grant<Network>[] = [];
    const identities = new TextMap<number>();
    const grant = (to: string, perms: number): void => identities.set(to, (identities.get(to) ?? 0) | perms);
    for (const { perms, scheme, id } of entries) {
      const network = scheme === 'ip' ? parseNetwork(id) : undefined;
      if (network !== undefined) networks.push([network, perms]);
      // A join makes one flat string, where a template would keep its parts alive.
      else grant([scheme, id].join(':'), perms);
      // As in ZooKeeper, the SASL user `super` may do whatever any SASL user may.
      if (scheme === 'sasl') grant('sasl:super', perms);
    }
    // A copy has none of the spare room of an array that was pushed to.
    this.networks = networks.length === 0 ? NO_NETWORKS : networks.slice();
    this.#identities = identities.size > MAX_LISTED ? identities : [...identities].slice();
  }

  permsOf(identity: string): number {
    const identities = this.#identities;
    if (identities instanceof TextMap) return identities.get(identity) ?? 0;
    for (const grant of identities) if (grant[0] === identity) return grant[1];
    return 0;
  }
}
