import { createHash } from 'node:crypto';
import type { AclEntry } from '@rookery/protocol';

/** Whom a client has authenticated as, by the digest scheme. Undefined is nobody. */
export type User = 'ann' | 'bob' | undefined;

export const secretOf = (user: string): string => `${user}:password`;

/** The ACL entry that gives `perms` to a user, or to everyone. */
export function grant(user: User, perms: number): AclEntry {
  if (user === undefined) return { perms, scheme: 'world', id: 'anyone' };
  return { perms, scheme: 'digest', id: `${user}:${createHash('sha1').update(secretOf(user)).digest('base64')}` };
}

/** The checkers' own reading of an ACL. */
export const allows = (acl: readonly AclEntry[], user: User, perm: number): boolean =>
  acl.some(({ perms, scheme, id }) => (perms & perm) !== 0 && (scheme === 'world' || id.startsWith(`${user}:`)));
