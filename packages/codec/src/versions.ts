import { NewerFormatError } from '@rookery/protocol';

/** The ensemble versions at which a release can run. */
export interface VersionRange {
  readonly oldest: number;
  readonly newest: number;
}

/**
 * An ensemble version fixes which peer messages, txn kinds and stored formats may be used. docs/upgrading.md lists them.
 * Data of every version from 1 can be read. A leader that finds one below `oldest` raises it to that.
 */
export const SUPPORTED_VERSIONS: VersionRange = { oldest: 2, newest: 2 };

export const FIRST_VERSION = 1;

/** Call it before looking at anything else in the data, whose layout may have changed. */
export function requireKnownVersion(version: number, newest: number, what: string): void {
  if (version > newest)
    throw new NewerFormatError(`${what} is of version ${version}, and this Rookery knows up to ${newest}`);
}
