import { createSecretKey, type KeyObject } from 'node:crypto';
import { ConfigError, readText } from './sources.js';

export const SECRET_VARIABLE = 'ROOKERY_PEER_SECRET';
export const SECRET_RECIPE = 'openssl rand -base64 32';
/** Whoever overhears a handshake can test guesses offline. */
const MIN_SECRET_LENGTH = 16;
/** A comment, or the first or last line of a PEM block. Anyone could guess these. */
const LABEL = /^(#\s|-----(BEGIN|END) )/;

export interface PeerSecretsConfig {
  /** As they were at the start. There is at least one. */
  readonly keys: readonly KeyObject[];
  /** Undefined if they come from the environment, and so cannot change. */
  readonly file: string | undefined;
}

/** Each line is a secret, unless it is a label or too short. If all are too short, together they are one secret. */
function parseSecrets(text: string, origin: string, warnings: string[]): KeyObject[] {
  const lines = text
    .split(/[\r\n]/)
    .map((line) => line.trim())
    .filter((line) => line !== '' && !LABEL.test(line));
  const secrets = lines.filter((line) => line.length >= MIN_SECRET_LENGTH);
  if (secrets.length === 0) {
    const whole = lines.join('\n');
    if (whole.length >= MIN_SECRET_LENGTH) return [createSecretKey(whole, 'utf8')];
    const rule = `the peer secret must have at least ${MIN_SECRET_LENGTH} characters`;
    throw new ConfigError(`${origin}: ${rule}: make one with \`${SECRET_RECIPE}\``);
  }
  if (secrets.length < lines.length) {
    warnings.push(`${origin}: a line of fewer than ${MIN_SECRET_LENGTH} characters is no peer secret, and is ignored`);
  }
  return [...new Set(secrets)].map((secret) => createSecretKey(secret, 'utf8'));
}

/** Throws `ConfigError`. */
export const readSecretFile = (file: string, warnings: string[]): KeyObject[] =>
  parseSecrets(readText(file), file, warnings);

export function readPeerSecrets(
  file: string | undefined,
  env: NodeJS.ProcessEnv,
  warnings: string[],
): PeerSecretsConfig | undefined {
  const variable = env[SECRET_VARIABLE]?.trim();
  const fromEnv = variable ? parseSecrets(variable, SECRET_VARIABLE, warnings) : undefined;
  if (file === undefined) return fromEnv && { keys: fromEnv, file };
  const keys = readSecretFile(file, warnings);
  if (fromEnv?.some((secret) => !keys.some((key) => key.equals(secret)))) {
    throw new ConfigError(`${file}: holds a different peer secret from ${SECRET_VARIABLE}: give only one`);
  }
  return { keys, file };
}
