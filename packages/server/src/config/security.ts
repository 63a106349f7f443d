import { createSecretKey, type KeyObject } from 'node:crypto';
import { SECURITY_SETTINGS } from './security-settings.js';
import { readTable } from './settings.js';
import { ConfigError, type Property, readText } from './sources.js';

export interface SecurityConfig {
  readonly peerSecret: KeyObject | undefined;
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

export function readSecurity(given: ReadonlyMap<string, Property>, env: NodeJS.ProcessEnv): SecurityConfig {
  const values = readTable(SECURITY_SETTINGS, given);
  return { peerSecret: readPeerSecret(values.peerSecretFile, env) };
}
