import { is, type Shape, unseal } from '@rookery/codec';
import { NewerFormatError } from '@rookery/protocol';

/**
 * For records that carry no version of their own. Damage does not make a list that passes its checksum, so one of an
 * unknown shape was written by a newer release.
 */
export function requireKnownShape<T>(record: unknown[], shape: Shape<T>, what: string): T {
  if (shape(record)) return record;
  throw new NewerFormatError(`${what} has fields that this Rookery does not know`);
}

export const unsealKnown = <T>(sealed: Buffer, shape: Shape<T>, what: string): T =>
  requireKnownShape(unseal(sealed, is.anyList, what), shape, what);
