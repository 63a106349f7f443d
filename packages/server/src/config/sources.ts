import { readFileSync, statSync } from 'node:fs';
import { parseLines, type Pair } from 'dot-properties';

/** A configuration that we will not start on. The message names the file, the key and the reason, and never a value. */
export class ConfigError extends Error {
  override readonly name = 'ConfigError';
  readonly code = 'BAD_CONFIG';
}

/** One `key=value`, wherever it was given. */
export interface Property {
  readonly key: string;
  readonly value: string;
  /** A file and line, or an environment variable. */
  readonly origin: string;
}

const MAX_FILE_BYTES = 2 ** 20;
const PLAIN_KEY = /^[\w.-]{1,100}$/;

/** What is not plainly a key may be a stray piece of a secret, or hold control characters, so it is not repeated. */
export function remark({ key, value, origin }: Property, text: string): string {
  return `${origin}: ${PLAIN_KEY.test(key) && value !== '' ? key : 'this setting'} ${text}`;
}

/** For a key that is known to be one of ours. */
export function refusal({ key, origin }: Omit<Property, 'value'>, reason: string): ConfigError {
  return new ConfigError(`${origin}: ${PLAIN_KEY.test(key) ? key : 'this setting'} ${reason}`);
}

export function readBytes(file: string): Buffer {
  try {
    if (statSync(file).size <= MAX_FILE_BYTES) return readFileSync(file);
  } catch (cause) {
    throw new ConfigError(`${file}: cannot be read (${(cause as NodeJS.ErrnoException).code})`, { cause });
  }
  throw new ConfigError(`${file}: is larger than 1 MiB`);
}

export function readText(file: string): string {
  const text = new TextDecoder().decode(readBytes(file));
  if (text.includes('\0')) throw new ConfigError(`${file}: is UTF-16 or not text: save it as UTF-8`);
  return text.replace(/\r\n?/g, '\n');
}

/** The last line for a key wins, as in Java. */
export function readProperties(file: string, warnings: string[]): Property[] {
  const text = readText(file);
  const properties = new Map<string, Property>();
  let line = 1;
  let offset = 0;
  for (const node of parseLines(text, true)) {
    if (node.type !== 'PAIR') continue;
    for (; offset < node.range[0]; offset++) if (text[offset] === '\n') line++;
    const pair = node as Pair;
    const property = { key: pair.key.trim(), value: pair.value.trim(), origin: `${file}:${line}` };
    if (property.key === '' && property.value === '') continue;
    // Ignoring a key that only looks like a known one could drop a member or a protection.
    if (/[^!-~]|^$/.test(property.key)) {
      throw new ConfigError(`${property.origin}: the key holds an invisible or non-ASCII character: retype the line`);
    }
    const earlier = properties.get(property.key);
    if (earlier !== undefined && earlier.value !== property.value) {
      warnings.push(remark(property, `overrides ${earlier.origin}`));
    }
    properties.set(property.key, property);
  }
  return [...properties.values()];
}
