import type { Client } from '@rookery/client';
import { childPath, parentOf, printable } from '@rookery/protocol';
import { VERBS } from './verbs.js';
import { quotePaths, scanWords } from './words.js';

const TIMEOUT_MS = 1000;

/** What the last word of `line` could become, and that word as it was typed. */
export async function complete(zk: Client, line: string): Promise<[string[], string]> {
  const last = scanWords(line).find(({ end }) => end === line.length);
  const typed = line.slice(last?.start ?? line.length);
  const word = last?.text ?? '';
  const matching = (candidates: string[]) => candidates.filter((each) => each.startsWith(word)).sort();
  if (line.trimStart() === typed) return [matching(Object.keys(VERBS).map((verb) => `${verb} `)), typed];
  if (!word.startsWith('/')) return [[], typed];

  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const names = await zk.children(parentOf(word), { signal }).catch(() => []);
  const paths = matching(
    names.filter((name) => name === printable(name)).map((name) => childPath(parentOf(word), name)),
  );
  const isQuoted = last?.isQuoted || reachesSpace(paths);
  const written = isQuoted ? quotePaths(paths) : paths;
  // A slash is added only to a name that is already whole, so that a completed path is always valid.
  if (paths.length !== 1 || written[0] !== typed) return [written, typed];
  const stat = await zk.exists(word, { signal }).catch(() => undefined);
  if (!stat?.numChildren) return [written, typed];
  // The quote is opened again, for the child's name.
  return [[`${isQuoted ? typed.slice(0, -1) : typed}/`], typed];
}

/** Whether a space lies in the start that these sorted paths share, or could be the next thing to type. */
function reachesSpace(paths: readonly string[]): boolean {
  const [first = '', last = ''] = [paths[0], paths.at(-1)];
  let shared = 0;
  while (shared < first.length && first[shared] === last[shared]) shared++;
  return paths.some((path) => /\s/.test(path.slice(0, shared + 1)));
}
