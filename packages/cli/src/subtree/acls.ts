import type { AclEntry } from '@rookery/client';

/** A server shows a password's hash only to the node's admins. Others get `user:x`, which no password matches. */
export const isMasked = ({ scheme, id }: AclEntry): boolean => scheme === 'digest' && id.endsWith(':x');

/** An id without its hash, as `whoAmI` gives it. */
export const userOf = ({ scheme, id }: AclEntry): string => (scheme === 'digest' ? id.replace(/:.*/s, '') : id);

/** Whether two ACLs have the same entries in any order, as far as can be seen. `auth` stands for whoever `isOwn`. */
export function isSameAcl(
  wanted: readonly AclEntry[],
  found: readonly AclEntry[],
  isOwn: (entry: AclEntry) => boolean = () => false,
): boolean {
  const matches = (a: AclEntry, b: AclEntry) => {
    if (a.perms !== b.perms) return false;
    if (a.scheme !== b.scheme) return a.scheme === 'auth' && isOwn(b);
    return isMasked(a) || isMasked(b) ? userOf(a) === userOf(b) : a.id === b.id;
  };
  return wanted.every((a) => found.some((b) => matches(a, b))) && found.every((b) => wanted.some((a) => matches(a, b)));
}
