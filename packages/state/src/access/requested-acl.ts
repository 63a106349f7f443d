import { type AclEntry, OPEN_ACL, readAcl, type Reader, writeAcl, Writer } from '@rookery/protocol';
import { mapKeyOf } from '../text-map.js';
import { Acl } from './acl.js';
import { type Caller, splitIdentity } from './caller.js';
import { parseNetwork } from './ip.js';

interface Scheme {
  isValid(id: string): boolean;
  /**
   * Whether the scheme's identities come from authentication. An `auth` entry expands to the caller's identities of
   * such schemes.
   */
  readonly authenticates: boolean;
}

const SCHEMES = new Map<string, Scheme>([
  ['world', { isValid: (id) => id === 'anyone', authenticates: false }],
  ['ip', { isValid: (id) => parseNetwork(id) !== undefined, authenticates: false }],
  ['digest', { isValid: (id) => /^[^:]*:[^:]+:*$/.test(id), authenticates: true }],
  ['sasl', { isValid: (id) => /^[^@]*$|^[^/@]*(\/[^/@]*)?@[^/@]*$/.test(id), authenticates: true }],
  ['x509', { isValid: (id) => /^ *[A-Za-z\d.]+ *=/.test(id), authenticates: true }],
]);

/** Limits how far `auth` entries can expand an ACL. Each later write to the node carries the whole ACL in the log. */
export const MAX_ACL_ENTRIES = 4096;

const OPEN_ACL_BYTES = writeAcl(new Writer(), OPEN_ACL).take();

/** Nearly every create carries the open ACL, which is recognised without making its strings. */
export function readRequestedAcl(reader: Reader): readonly AclEntry[] {
  const { at, bytes } = reader;
  let same = reader.remaining >= OPEN_ACL_BYTES.length;
  for (let i = 0; same && i < OPEN_ACL_BYTES.length; i++) same = bytes.buffer[at + i] === OPEN_ACL_BYTES[i];
  if (!same) return readAcl(reader);
  reader.skip(OPEN_ACL_BYTES.length);
  return OPEN_ACL;
}

/** Drops repeats and expands `auth` entries. Undefined if the list is invalid. */
export function resolveAcl(requested: readonly AclEntry[], caller: Caller): Acl | undefined {
  if (requested === OPEN_ACL) return Acl.OPEN;
  const distinct = new Map(requested.map((entry) => [mapKeyOf(JSON.stringify(entry)), entry]));
  const entries: AclEntry[] = [];
  for (const entry of distinct.values()) {
    if (entry.scheme === 'auth') {
      const proven = caller.identities.map(splitIdentity).filter(({ scheme }) => SCHEMES.get(scheme)?.authenticates);
      if (proven.length === 0) return undefined;
      for (const identity of proven) entries.push({ perms: entry.perms, ...identity });
    } else if (SCHEMES.get(entry.scheme)?.isValid(entry.id)) {
      entries.push(entry);
    } else {
      return undefined;
    }
    if (entries.length > MAX_ACL_ENTRIES) return undefined;
  }
  return entries.length > 0 ? new Acl(entries) : undefined;
}
