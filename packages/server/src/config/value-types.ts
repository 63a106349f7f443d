import { getHashes } from 'node:crypto';
import { resolve } from 'node:path';
import { parseHost } from '@rookery/protocol';

export interface ValueType<T> {
  /** Completes "must be ...", in errors and in the manual. */
  readonly expected: string;
  /** Undefined if the text is not a value of this type. */
  readonly parse: (text: string) => T | undefined;
}

/** Java's largest int, which is also the longest delay that Node's timers take. */
const MAX_INT = 2 ** 31 - 1;

export function integer(min: number, max = MAX_INT): ValueType<number> {
  return {
    expected: `a whole number from ${min} to ${max}`,
    parse(text) {
      const value = /^([+-]?\d+|0x[\da-f]+)$/i.test(text) ? Number(text) : NaN;
      return value >= min && value <= max ? value : undefined;
    },
  };
}

/** ZooKeeper spells "use the default" as -1. */
export function orDefault<T>(type: ValueType<T>): ValueType<T | null> {
  return { expected: `${type.expected}, or -1`, parse: (text) => (text === '-1' ? null : type.parse(text)) };
}

export function oneOf<const T extends string>(...words: T[]): ValueType<T> {
  return { expected: `one of ${words.join(', ')}`, parse: (text) => words.find((word) => word === text.toLowerCase()) };
}

export const boolean: ValueType<boolean> = {
  expected: 'true or false',
  parse: (text) => (/^(true|false)$/i.test(text) ? /^t/i.test(text) : undefined),
};

/**
 * ZooKeeper reads only a lower-case `yes` as yes. A value such as `true` is refused, because it would switch a check
 * off here that ZooKeeper left on.
 */
export const yesOrNo: ValueType<boolean> = {
  expected: 'yes or no',
  parse: (text) => (text === 'yes' ? true : /^(no|false)$/i.test(text) ? false : undefined),
};

/**
 * Java would take quotes, a trailing comment or a `~` as part of the name. The member would then start with no data, in
 * a folder that nobody meant, so such paths are refused.
 */
export const path: ValueType<string> = {
  expected: 'a path in UTF-8, with no quotes, leading ~ or control character',
  parse: (text) => (/^$|^["'“‘~]|[\p{Cc}\uFFFD]|\s#/u.test(text) ? undefined : resolve(text)),
};

export const host: ValueType<string> = { expected: 'a host name or an IP address', parse: parseHost };

export const digest: ValueType<string> = {
  expected: 'a user name, a colon and a Base64 hash',
  parse: (text) => (/^[^:"']+:[A-Za-z\d+/]+=*$/.test(text) ? text : undefined),
};

/** Turns Java's name for a hash into Node's. */
export const hashName: ValueType<string> = {
  expected: 'a hash such as SHA1, SHA-256 or SHA3-256',
  parse(text) {
    const name = text.toLowerCase().replace(/^sha$/, 'sha1').replace(/^sha-/, 'sha').replace('/', '-');
    return /^(sha\d|md5$)/.test(name) && getHashes().includes(name) ? name : undefined;
  },
};

export const fourLetterWords: ValueType<readonly string[]> = {
  expected: 'four-letter words between commas, or *',
  parse(text) {
    const words = listOf(text);
    return words.every((word) => /^([a-z]{4}|\*)$/.test(word)) ? words : undefined;
  },
};

export const text: ValueType<string> = { expected: 'any text', parse: (value) => value };

export const listOf = (value: string): string[] =>
  value
    .split(',')
    .map((word) => word.trim())
    .filter((word) => word !== '');
