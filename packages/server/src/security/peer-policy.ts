import ipaddr from 'ipaddr.js';
import { SECRET_RECIPE, SECRET_VARIABLE, type SecurityConfig } from '../config/security.js';
import type { ServerConfig } from '../config/server-config.js';
import { ConfigError } from '../config/sources.js';

/** No name but `localhost` counts: what another resolves to can change. */
export const isLoopback = (host: string): boolean =>
  host.toLowerCase() === 'localhost' || (ipaddr.isValid(host) && ipaddr.process(host).range() === 'loopback');

/** Whether a member with this security may listen for peers on `host`, or have a peer there. */
export function mayUsePeerHost({ peerSecret, peerTls }: SecurityConfig, host: string): boolean {
  const needsCertificate = peerTls?.clientAuth === 'need' && !peerTls.isUnified;
  return peerSecret !== undefined || needsCertificate || isLoopback(host);
}

/** A lone member has no use for one, unless others may join it. */
export const opensPeerPort = ({ members, reconfigEnabled }: ServerConfig): boolean =>
  members.length > (reconfigEnabled ? 0 : 1);

/** Throws `ConfigError` if anyone beyond this machine could pose as a member. */
export function requirePeerSecurity(config: ServerConfig): void {
  const { members, quorumListenOnAllIps, security } = config;
  if (!opensPeerPort(config) || mayUsePeerHost(security, '::')) return;
  const exposed = members.find(({ peerAddresses }) => peerAddresses.some(({ host }) => !isLoopback(host)));
  if (exposed === undefined && !quorumListenOnAllIps) return;
  throw new ConfigError(
    `${exposed ? `server.${exposed.id} is not on loopback` : 'quorumListenOnAllIPs is set'}, so members must ` +
      `authenticate each other. Make a secret with \`${SECRET_RECIPE}\` and give it to every member, in ` +
      `${SECRET_VARIABLE} or in a file named by rookery.peerSecretFile; or set sslQuorum=true` +
      (security.peerTls ? ', with ssl.quorum.clientAuth=need and no portUnification' : ''),
  );
}
