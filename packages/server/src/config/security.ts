import { isWildcard } from '@rookery/protocol';
import type { ClientSecurity } from '@rookery/replica';
import { readClientAuth } from './client-auth.js';
import { type PeerSecretsConfig, readPeerSecrets } from './peer-secrets.js';
import { CLIENT_TLS_SETTINGS, PEER_TLS_SETTINGS, SECURITY_SETTINGS } from './security-settings.js';
import { readTable, type Refuse } from './settings.js';
import type { Property } from './sources.js';
import { readTls, type TlsConfig } from './tls.js';

export interface SecurityConfig extends ClientSecurity {
  readonly peerSecrets: PeerSecretsConfig | undefined;
  readonly audits: boolean;
  readonly peerTls: TlsConfig | undefined;
  /** With `portUnification` alone, a member answers TLS and still calls without it. */
  readonly dialsTls: boolean;
  readonly clientTls: TlsConfig | undefined;
  readonly secureAddress: { readonly host: string | undefined; readonly port: number } | undefined;
}

export function readSecurity(
  given: ReadonlyMap<string, Property>,
  env: NodeJS.ProcessEnv,
  refuse: Refuse,
  warnings: string[],
): SecurityConfig {
  const values = readTable(SECURITY_SETTINGS, given);
  const { sslQuorum, peerPortUnified, securePort, secureHost, clientPortUnified } = values;
  if (securePort === undefined && secureHost !== undefined) {
    throw refuse(SECURITY_SETTINGS.secureHost, 'is set, and secureClientPort is not');
  }
  const host = secureHost === undefined || isWildcard(secureHost) ? undefined : secureHost;
  return {
    peerSecrets: readPeerSecrets(values.peerSecretFile, env, warnings),
    peerTls:
      sslQuorum || peerPortUnified
        ? readTls(PEER_TLS_SETTINGS, given, refuse, { forPeers: true, isUnified: peerPortUnified })
        : undefined,
    audits: values.audits,
    enforceQuota: values.enforceQuota,
    dialsTls: sslQuorum,
    clientTls:
      securePort !== undefined || clientPortUnified
        ? readTls(CLIENT_TLS_SETTINGS, given, refuse, { forPeers: false, isUnified: clientPortUnified })
        : undefined,
    secureAddress: securePort === undefined ? undefined : { host, port: securePort },
    ...readClientAuth(values, given, env, refuse, warnings),
  };
}
