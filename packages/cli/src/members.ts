import { formatHostPort, isWildcard, type ListedServer, parseConfigText, parseServerSpec } from '@rookery/protocol';

/** The `host:port` at which clients reach a member, if its line has one. A wildcard is replaced by its peer host. */
export function clientAddressOf({ address }: ListedServer): string | undefined {
  const spec = parseServerSpec(address);
  if (spec?.client === undefined) return undefined;
  const { host, port } = spec.client;
  return formatHostPort({ host: isWildcard(host) ? spec.peers[0]!.host : host, port });
}

export const clientAddresses = (servers: readonly ListedServer[]): string[] =>
  servers.flatMap((server) => clientAddressOf(server) ?? []);

/** Reads the data of /zookeeper/config. */
export const configOf = (data: Buffer | null) => parseConfigText(String(data ?? ''));
