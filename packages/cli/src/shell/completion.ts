import type { Client } from '@rookery/client';
import { childPath, parentOf, printable } from '@rookery/protocol';
import { VERBS } from './verbs.js';

const TIMEOUT_MS = 1000;

/** What the last word of `line` could become, and that word. */
export async function complete(zk: Client, line: string): Promise<[string[], string]> {
  const word = /\S*$/.exec(line)?.[0] ?? '';
  const matching = (candidates: string[]) => candidates.filter((each) => each.startsWith(word)).sort();
  if (line.trimStart() === word) return [matching(Object.keys(VERBS).map((verb) => `${verb} `)), word];
  if (!word.startsWith('/')) return [[], word];

  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const names = await zk.children(parentOf(word), { signal }).catch(() => []);
  const paths = matching(
    names.filter((name) => name === printable(name)).map((name) => childPath(parentOf(word), name)),
  );
  // A slash is added only to a name that is already whole, so that a completed path is always valid.
  if (paths.length !== 1 || paths[0] !== word) return [paths, word];
  const stat = await zk.exists(word, { signal }).catch(() => undefined);
  return [stat?.numChildren ? [`${word}/`] : paths, word];
}
