import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { hostname } from 'node:os';
import { digestOf } from '@rookery/replica';
import type { ServerConfig } from '../config/server-config.js';
import { isLoopback } from '../security/peer-policy.js';

export type Refusal = readonly [status: number, reason: string];

const FOREIGN_NAME: Refusal = [403, "ask by IP address, by localhost, or by this member's own host name"];

/**
 * Guards against DNS rebinding. A web page can make its own host name resolve to this machine, but its requests still
 * carry that name in `Host`.
 */
function namesThisMember({ headers }: IncomingMessage, config: ServerConfig): boolean {
  const name = (headers.host ?? '')
    .toLowerCase()
    .replace(/:\d+$/, '')
    .replace(/^\[(.*)\]$/, '$1');
  const listed = config.members.find(({ id }) => id === config.myId)?.peerAddresses.map(({ host }) => host) ?? [];
  const own = ['localhost', hostname(), config.adminHost, ...listed];
  return isIP(name) !== 0 || own.some((host) => host.toLowerCase() === name);
}

/**
 * `Host` is checked only on loopback. A port that is open to the network is reached by names that only its operator
 * knows.
 */
export function refuseForeignHost(request: IncomingMessage, config: ServerConfig): Refusal | undefined {
  return isLoopback(config.adminHost) && !namesThisMember(request, config) ? FOREIGN_NAME : undefined;
}

/**
 * Only the super user's password grants these commands, even on loopback. It comes in the `digest` scheme, which a
 * browser neither remembers nor sends by itself.
 */
export function refusePrivilege(request: IncomingMessage, config: ServerConfig): Refusal | undefined {
  const { origin, authorization = '', 'sec-fetch-site': site = 'none' } = request.headers;
  if (!namesThisMember(request, config)) return FOREIGN_NAME;
  if (origin !== undefined || site !== 'none') return [403, 'a web page may not run this command'];
  if (config.superDigest === undefined)
    return [403, 'this command is off until DigestAuthenticationProvider.superDigest is set'];
  // Node reads a header's bytes as Latin-1.
  const credentials = /^digest (.+)$/is.exec(Buffer.from(authorization, 'latin1').toString())?.[1];
  if (credentials === undefined) return [401, 'this command needs the header "Authorization: digest user:password"'];
  return digestOf(credentials, config.digestAlgorithm) === config.superDigest ? undefined : [403, 'not the super user'];
}
