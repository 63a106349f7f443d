import { parseArgs } from 'node:util';
import { wholeNumber } from '../arguments.js';
import { UsageError } from '../failure.js';

export interface Word {
  readonly text: string;
  /** A quoted word is never a flag. */
  readonly isQuoted: boolean;
}

/** As in zkCli, only a quote that starts a word means anything, so JSON and `$` need no escaping. */
export function splitWords(line: string): Word[] {
  return [...line.matchAll(/(["'])(.*?)\1(?=\s|$)|\S+/g)].map(([whole, quote, inside = '']) => {
    if (quote === undefined && /^["']/.test(whole)) throw new UsageError('a quote is not closed');
    return { text: quote === undefined ? whole : inside, isQuoted: quote !== undefined };
  });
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
