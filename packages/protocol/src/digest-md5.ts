import { createHash } from 'node:crypto';

// SASL's DIGEST-MD5 (RFC 2831), without its optional protection of messages. Every string here holds one byte in each
// character, since the two ends hash bytes and differ in how they encode text.

/** ZooKeeper fixes these, whatever the host is called. */
export const SASL_REALM = 'zk-sasl-md5';
export const SASL_URI = `zookeeper/${SASL_REALM}`;
export const FIRST_NONCE_USE = '00000001';
const MAX_TOKEN_BYTES = 4096;

export const utf8Bytes = (text: string): string => Buffer.from(text).toString('latin1');

/** The RFC hashes text as Latin-1 where it can. Not every client does. */
export const hashedForm = (text: string): string => (/[\u0100-\uffff]/.test(text) ? utf8Bytes(text) : text);

export const quoted = (value: string): string => `"${value.replace(/["\\]/g, '\\$&')}"`;

/** Reads `name=value,name="value"`. Undefined if it is malformed or too long, or repeats a name. */
export function parseDirectives(token: Buffer): Map<string, string> | undefined {
  if (token.length > MAX_TOKEN_BYTES) return undefined;
  const text = token.toString('latin1');
  const directive = /[\s,]*([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\[^])*)"|([^\s,"]+))\s*(?:,[\s,]*|$)/y;
  const directives = new Map<string, string>();
  while (directive.lastIndex < text.length) {
    const [, name, inQuotes, bare] = directive.exec(text) ?? [];
    if (name === undefined || directives.has(name.toLowerCase())) return undefined;
    directives.set(name.toLowerCase(), bare ?? inQuotes!.replace(/\\([^])/g, '$1'));
  }
  return directives;
}

export interface DigestInputs {
  readonly username: string;
  readonly password: string;
  readonly realm: string;
  readonly nonce: string;
  readonly cnonce: string;
  readonly uri: string;
  readonly authzid?: string | undefined;
}

const md5 = (parts: readonly string[]): Buffer => createHash('md5').update(parts.join(':'), 'latin1').digest();
const md5Hex = (...parts: string[]): string => md5(parts).toString('hex');

/** What the client and then the server send, to show that they know the password. */
export function digestProofs(inputs: DigestInputs): { client: string; server: string } {
  const { username, realm, password, nonce, cnonce, uri, authzid } = inputs;
  const secret = md5([username, realm, password]).toString('latin1');
  const key = md5Hex(secret, nonce, cnonce, ...(authzid === undefined ? [] : [authzid]));
  const proof = (method: string): string => md5Hex(key, nonce, FIRST_NONCE_USE, cnonce, 'auth', md5Hex(method, uri));
  return { client: proof('AUTHENTICATE'), server: proof('') };
}
