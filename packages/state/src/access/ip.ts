import ipaddr from 'ipaddr.js';

export type IpAddress = ipaddr.IPv4 | ipaddr.IPv6;

export interface Network {
  readonly address: IpAddress;
  readonly bits: number;
}

export function parseAddress(text: string): IpAddress | undefined {
  if (ipaddr.IPv6.isValid(text)) return ipaddr.IPv6.parse(text);
  // ZooKeeper reads exactly four decimal parts, where a general parser would take 010 as octal.
  const octets = /^\d+(\.\d+){3}$/.test(text) ? text.split('.').map(Number) : [];
  return octets.length > 0 && octets.every((octet) => octet <= 255) ? new ipaddr.IPv4(octets) : undefined;
}

/** The id of an `ip` ACL entry: an address, with or without `/bits`. */
export function parseNetwork(id: string): Network | undefined {
  const [, host = '', prefix] = /^([^/]+)(?:\/(\d+))?$/.exec(id) ?? [];
  const address = parseAddress(host);
  if (address === undefined) return undefined;
  const allBits = address.kind() === 'ipv4' ? 32 : 128;
  const bits = prefix === undefined ? allBits : Number(prefix);
  return bits <= allBits ? { address, bits } : undefined;
}

export function isInNetwork(address: IpAddress, network: Network): boolean {
  return address.kind() === network.address.kind() && address.match(network.address, network.bits);
}
