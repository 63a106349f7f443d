import { createCipheriv, createDecipheriv, createHash } from 'node:crypto';
import { is, pack, unpack } from '@rookery/codec';
import { isWithin, type Zxid } from '@rookery/protocol';

/**
 * AES key wrap (RFC 5649) authenticates and encrypts without a nonce. A ticket must be encrypted as well as signed: it
 * holds password digests, and cursors are printed and stored.
 */
const CIPHER = 'id-aes256-wrap-pad';
const STANDARD_IV = Buffer.from('a65959a6', 'hex');
/** More than any that a member makes. It bounds the time that a forged one takes to refuse. */
const MAX_SEALED_BYTES = 128 << 10;
const PATH_HASH_BYTES = 6;

/** The subtree that a feed began on, in a few bytes however long its path is. */
export interface Scope {
  readonly pathLength: number;
  readonly pathHash: number;
}

/** Says that someone could have had a recursive watch on a subtree since some txn, and with which identities. */
export interface Ticket {
  readonly beganZxid: Zxid;
  readonly scope: Scope;
  /** Each identity counts for the txns after its zxid, which is never below `beganZxid`. */
  readonly grants: ReadonlyMap<string, Zxid>;
}

// began, path length, path hash, and each identity with its zxid's distance from the first
const ticketShape = is.tuple(is.natural, is.natural, is.natural, is.list(is.tuple(is.string, is.natural)));

const hashOf = (path: string): number => createHash('sha256').update(path).digest().readUIntBE(0, PATH_HASH_BYTES);

export const scopeOf = (path: string): Scope => ({ pathLength: path.length, pathHash: hashOf(path) });

export function covers({ pathLength, pathHash }: Scope, path: string): boolean {
  const root = path.slice(0, pathLength);
  return isWithin(path, root) && hashOf(root) === pathHash;
}

export function sealTicket(key: Buffer, { beganZxid, scope, grants }: Ticket): Buffer {
  const distances = Array.from(grants, ([identity, zxid]) => [identity, zxid - beganZxid]);
  const cipher = createCipheriv(CIPHER, key, STANDARD_IV);
  return Buffer.concat([cipher.update(pack([beganZxid, scope.pathLength, scope.pathHash, distances])), cipher.final()]);
}

/** Undefined if it was not sealed with this key: it is another ensemble's, or has been altered. */
export function unsealTicket(key: Buffer, sealed: Buffer): Ticket | undefined {
  if (sealed.length > MAX_SEALED_BYTES) return undefined;
  try {
    const decipher = createDecipheriv(CIPHER, key, STANDARD_IV);
    const packed = Buffer.concat([decipher.update(sealed), decipher.final()]);
    const [beganZxid, pathLength, pathHash, distances] = unpack(packed, ticketShape, 'a ticket');
    const grants = new Map(distances.map(([identity, distance]) => [identity, beganZxid + distance]));
    return { beganZxid, scope: { pathLength, pathHash }, grants };
  } catch {
    return undefined;
  }
}
