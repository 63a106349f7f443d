import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import type { MemberId } from '@rookery/consensus';
import ipaddr from 'ipaddr.js';
import { SECRET_RECIPE, SECRET_VARIABLE } from '../config/peer-secrets.js';
import type { SecurityConfig } from '../config/security.js';
import type { ServerConfig } from '../config/server-config.js';
import { ConfigError } from '../config/sources.js';
import { addressOf } from '../listen.js';
import { HandshakeError, requireOpen } from '../peers/handshake.js';
import { isCertifiedFor } from './tls-endpoint.js';

/** No name but `localhost` counts: what another resolves to can change. */
export const isLoopback = (host: string): boolean =>
  host.toLowerCase() === 'localhost' || (ipaddr.isValid(host) && ipaddr.process(host).range() === 'loopback');

/** Whether a member with this security may listen for peers on `host`, or have a peer there. */
export function mayUsePeerHost({ peerSecrets, peerTls }: SecurityConfig, host: string): boolean {
  const needsCertificate = peerTls?.clientAuth === 'need' && !peerTls.isUnified;
  return peerSecrets !== undefined || needsCertificate || isLoopback(host);
}

/** Throws `HandshakeError` if the other end is on another machine, and nothing would make it prove who it is. */
export function requireTrustedNetwork(security: SecurityConfig, socket: Socket): void {
  requireOpen(socket);
  if (mayUsePeerHost(security, socket.remoteAddress ?? '')) return;
  throw new HandshakeError('it is not on loopback, and this member has neither a peer secret nor sslQuorum');
}

/**
 * A trusted certificate is not enough: it must be that of the member which the caller claims to be. `hosts` are those
 * on that member's `server.N` line. A server that is joining has no line yet, so it needs the peer secret or, where
 * reconfig is enabled, a certificate for the address that it calls from.
 */
export function certificateObjection(
  { security, reconfigEnabled }: ServerConfig,
  socket: Socket,
  claimed: MemberId,
  hosts: readonly string[] | undefined,
): string | undefined {
  if (!(socket instanceof TLSSocket) || !socket.authorized || !security.peerTls?.checksCallerHosts) return undefined;
  if (hosts === undefined && security.peerSecrets !== undefined) return undefined;
  const expected = hosts ?? (reconfigEnabled ? [addressOf(socket)] : []);
  if (expected.some((host) => isCertifiedFor(socket, host))) return undefined;
  return `its certificate names no host of member ${claimed}`;
}

/** A lone member needs no peer port, unless others may join it. */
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
