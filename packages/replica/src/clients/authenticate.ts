import { createHash } from 'node:crypto';
import type { Reader } from '@rookery/protocol';
import { Caller, SUPER_IDENTITY } from '@rookery/state';
import type { ReplicaOptions } from '../host.js';

/** A connection's identities go to the leader with its writes, and into the ACLs that name `auth`. */
export const MAX_IDENTITY_BYTES = 16 << 10;

/** The caller after an auth request, or undefined if it fails. */
export function authenticate(caller: Caller, request: Reader, options: ReplicaOptions): Caller | undefined {
  request.int();
  const scheme = request.string();
  const credentials = request.buffer();
  if (scheme === 'ip') return caller;
  if (scheme !== 'digest' || credentials === null) return undefined;
  // Any password proves some identity; only an ACL that names it makes it worth anything.
  const text = credentials.toString();
  const digest = `${text.split(':', 1)[0]}:${createHash(options.digestAlgorithm).update(text).digest('base64')}`;
  const identities = new Set(caller.identities);
  if (digest === options.superDigest) identities.add(SUPER_IDENTITY);
  identities.add(`digest:${digest}`);
  return [...identities].join('').length > MAX_IDENTITY_BYTES
    ? undefined
    : new Caller([...identities], options.skipAcl);
}
