import type { AclEntry, Credential } from '@rookery/client';
import { UsageError } from './failure.js';

/** Far above what a server takes. It stops an endless pipe from filling memory. */
const MAX_INPUT_BYTES = 64 << 20;
/** In the order of their bits. */
const PERM_LETTERS = ['r', 'w', 'c', 'd', 'a'];
const UNITS_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export function wholeNumber(name: string, text: string): number {
  if (/^-?\d+$/.test(text) && Number.isSafeInteger(Number(text))) return Number(text);
  throw new UsageError(`${name} must be a whole number, not "${text}"`);
}

/** Reads `scheme:id:perms,scheme:id:perms`. The id may have colons of its own. */
export function parseAcl(text: string): AclEntry[] {
  return text.split(',').map((entry) => {
    const [, scheme, id = '', letters = ''] = /^([^:]+):(.*):([cdrwa]*)$/.exec(entry.trim()) ?? [];
    if (scheme === undefined) throw new UsageError('an ACL is scheme:id:perms, with perms from cdrwa: world:anyone:r');
    return { scheme, id, perms: parsePerms(letters) };
  });
}

export const parsePerms = (letters: string): number =>
  PERM_LETTERS.reduce((sum, letter, bit) => sum + (letters.includes(letter) ? 1 << bit : 0), 0);

export const formatPerms = (perms: number): string =>
  'cdrwa'.replace(/./g, (letter) => (perms & (1 << PERM_LETTERS.indexOf(letter)) ? letter : ''));

/** An ACL as JSON shows it. */
export const aclFields = (acl: readonly AclEntry[]): { scheme: string; id: string; perms: string }[] =>
  acl.map(({ scheme, id, perms }) => ({ scheme, id, perms: formatPerms(perms) }));

export function durationMs(name: string, text: string): number {
  const [, count, unit = ''] = /^(\d+)([smhd])$/.exec(text) ?? [];
  const unitMs = UNITS_MS[unit];
  if (unitMs === undefined) throw new UsageError(`${name} must be a time such as 30s, 15m, 12h or 7d, not "${text}"`);
  return Number(count) * unitMs;
}

export function fromBase64(text: string): Buffer {
  const data = Buffer.from(text, 'base64');
  if (data.toString('base64').replace(/=+$/, '') !== text.replace(/=+$/, ''))
    throw new UsageError('the data is not base64');
  return data;
}

export function parseCredential(text: string): Credential {
  const colon = text.indexOf(':');
  if (colon < 1) throw new UsageError('credentials are scheme:secret, such as digest:user:password');
  return { scheme: text.slice(0, colon), secret: text.slice(colon + 1) };
}

export async function readStandardInput(): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    if ((bytes += chunk.length) > MAX_INPUT_BYTES) throw new Error('standard input is too large for a node');
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
