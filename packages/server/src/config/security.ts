import { createSecretKey, type KeyObject } from 'node:crypto';
import { isWildcard } from '@rookery/protocol';
import type { ClientSecurity } from '@rookery/replica';
import { readClientAuth } from './client-auth.js';
import { CLIENT_TLS_SETTINGS, PEER_TLS_SETTINGS, SECURITY_SETTINGS } from './security-settings.js';
import { readTable, type Refuse } from './settings.js';
import { ConfigError, type Property, readText } from './sources.js';
import { readTls, type TlsConfig } from './tls.js';

export interface SecurityConfig extends ClientSecurity {
  readonly peerSecret: KeyObject | undefined;
  readonly audits: boolean;
  readonly peerTls: TlsConfig | undefined;
  /** With `portUnification` alone, a member answers TLS and still calls without it. */
  readonly dialsTls: boolean;
  readonly clientTls: TlsConfig | undefined;
  readonly secureAddress: { readonly host: string | undefined; readonly port: number } | undefined;
}

export const SECRET_VARIABLE = 'ROOKERY_PEER_SECRET';
export const SECRET_RECIPE = 'openssl rand -base64 32';
/** Whoever overhears a greeting can try guesses at leisure. */
const MIN_SECRET_LENGTH = 16;

function readPeerSecret(file: string | undefined, env: NodeJS.ProcessEnv): KeyObject | undefined {
  const fromEnv = env[SECRET_VARIABLE]?.trim() || undefined;
  const secret = file === undefined ? fromEnv : readText(file).trim();
  if (secret === undefined) return undefined;
  if (secret !== (fromEnv ?? secret)) {
    throw new ConfigError(`${file}: holds a different peer secret from ${SECRET_VARIABLE}: give only one`);
  }
  if (secret.length < MIN_SECRET_LENGTH) {
    const rule = `the peer secret must have at least ${MIN_SECRET_LENGTH} characters`;
    throw new ConfigError(`${file ?? SECRET_VARIABLE}: ${rule}: make one with \`${SECRET_RECIPE}\``);
  }
  return createSecretKey(secret, 'utf8');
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
    peerSecret: readPeerSecret(values.peerSecretFile, env),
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
