import type { Greeting } from './messages.js';

/**
 * An ensemble's id is chosen by its first leader. Before that, a member with no data has the empty id, and one with
 * imported or restored data has a prefix that ends in `-` and that the first leader will add to.
 */
const descendsFrom = (id: string, prefix: string): boolean =>
  id === prefix || prefix === '' || (prefix.endsWith('-') && id.startsWith(prefix));

const releaseOf = ({ release, oldestVersion, newestVersion }: Greeting): string =>
  `Rookery ${release} (ensemble versions ${oldestVersion} to ${newestVersion})`;

function versionMismatch(own: Greeting, theirs: Greeting): string | undefined {
  const isOlder = own.newestVersion < theirs.oldestVersion;
  if (!isOlder && own.oldestVersion <= theirs.newestVersion) return undefined;
  const both = `member ${theirs.from} runs ${releaseOf(theirs)}, and this member runs ${releaseOf(own)}`;
  return isOlder
    ? `NEWER_FORMAT: ${both}: upgrade this member to a release that has version ${theirs.oldestVersion}`
    : `${both}: upgrade member ${theirs.from} to a release that has version ${own.oldestVersion}`;
}

/**
 * Why the senders of two greetings must not be linked, if they must not. Both ends find the same fault in the same two
 * greetings, so each can log it.
 */
export function mismatchOf(own: Greeting, theirs: Greeting): string | undefined {
  const { from } = theirs;
  if (from !== own.to) return `the address of member ${own.to} leads to member ${from}`;
  if (theirs.to !== own.from) return `member ${from} takes this member for member ${theirs.to}`;
  if (from === own.from) return "it has this member's own id";
  if (!descendsFrom(own.ensembleId, theirs.ensembleId) && !descendsFrom(theirs.ensembleId, own.ensembleId)) {
    return `member ${from} belongs to ensemble ${theirs.ensembleId}, and this member to ${own.ensembleId}`;
  }
  return versionMismatch(own, theirs);
}
