import { parseArgs } from 'node:util';
import { wholeNumber } from '../arguments.js';
import { UsageError } from '../failure.js';

export interface Word {
  readonly text: string;
  /** A quoted word is never a flag. */
  readonly isQuoted: boolean;
}

/**
 * As in zkCli, only a quote that starts a word means anything, so JSON, `$` and backslashes need no escaping. A path that
 * neither quote can hold is written `$"/…"`, where a backslash escapes a double quote or a backslash.
 */
const WORD =
  /(?<quote>["'])(?<inside>.*?)(?<end>\k<quote>(?=\s|$)|$)|\$"(?<escaped>\/(?:[^"\\]|\\["\\])*)(?:(?<escapedEnd>")(?=\s|$)|\\?$)|\S+/gs;
const QUOTES = ['"', "'"];
const ESCAPING_QUOTE = '$"';

/** A word as it was typed. The last of a line may still lack its closing quote. */
export interface TypedWord extends Word {
  readonly start: number;
  readonly end: number;
  readonly isOpen: boolean;
}

export function scanWords(line: string): TypedWord[] {
  return [...line.matchAll(WORD)].map(({ 0: whole, index, groups = {} }) => {
    const quoted = groups.inside ?? groups.escaped?.replace(/\\(.)/g, '$1');
    const isQuoted = quoted !== undefined;
    const isOpen = isQuoted && !groups.end && !groups.escapedEnd;
    return { text: quoted ?? whole, isQuoted, isOpen, start: index, end: index + whole.length };
  });
}

export function splitWords(line: string): Word[] {
  const words = scanWords(line);
  if (words.at(-1)?.isOpen) throw new UsageError('a quote is not closed');
  return words;
}

/** The paths, all in the same kind of quotes, so that they share a start as they do without. */
export function quotePaths(paths: readonly string[]): string[] {
  // A quote at the end of a name would be taken for the closing one while the word is still open.
  const quote = QUOTES.find((quote) => !paths.some((path) => new RegExp(`${quote}(\\s|$)`).test(path)));
  return paths.map((path) => (quote ? quote + path + quote : `${ESCAPING_QUOTE}${path.replace(/["\\]/g, '\\$&')}"`));
}

/** A verb's words, read by its usage: `[-s]` is a flag, `[-v version]` takes a value, and `[data]` is optional. */
export class Call {
  readonly words: readonly string[];
  readonly #flags: Record<string, string | boolean | undefined>;

  constructor(verb: string, usage: string, words: readonly Word[]) {
    const flagPattern = /\[-(\w+)( \w+)?\]/g;
    const options = Object.fromEntries(
      [...usage.matchAll(flagPattern)].map(([, name = '', value]) => [
        name,
        { type: value ? 'string' : 'boolean' } as const,
      ]),
    );
    const names = usage.replace(flagPattern, '').match(/\S+/g) ?? [];
    const misuse = new UsageError(`usage: ${verb} ${usage}`);
    // zkCli's long flags have one dash, where the parser wants two. A word that is not a flag gets a leading space, so
    // that the parser cannot take it for one.
    const args = words.map(({ text, isQuoted }) => {
      if (isQuoted || !/^-[a-z]/i.test(text)) return ` ${text}`;
      return Object.hasOwn(options, text.slice(1)) ? `-${text}` : text;
    });
    try {
      const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
      this.#flags = values;
      this.words = positionals.map((word) => word.slice(1));
    } catch {
      throw misuse;
    }
    const required = names.filter((name) => !name.startsWith('[')).length;
    if (this.words.length < required || this.words.length > names.length) throw misuse;
  }

  /** The first word, which for most verbs is a path. */
  get path(): string {
    return this.words[0] ?? '/';
  }

  has(flag: string): boolean {
    return this.#flags[flag] !== undefined;
  }

  text(flag: string): string | undefined {
    const value = this.#flags[flag];
    return typeof value === 'string' ? value.slice(1) : undefined;
  }

  number(flag: string): number | undefined {
    const text = this.text(flag);
    return text === undefined ? undefined : wholeNumber(`-${flag}`, text);
  }
}
