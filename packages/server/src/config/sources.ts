import { parseLines, type Pair } from 'dot-properties';
import { ConfigError, type Property, readText } from './input.js';
import { readAllFlags } from './jvm-flags.js';

export { ConfigError, type Property, readBytes, readText } from './input.js';

const PLAIN_KEY = /^[\w.-]{1,100}$/;

/** Names the key only if it looks like one. Other text may be a stray piece of a secret, or hold control characters. */
export function remark({ key, value, origin }: Property, text: string): string {
  return `${origin}: ${PLAIN_KEY.test(key) && value !== '' ? key : 'this setting'} ${text}`;
}

/** An error about a key that is known to be one of Rookery's settings. */
export function refusal({ key, origin }: Omit<Property, 'value'>, reason: string): ConfigError {
  return new ConfigError(`${origin}: ${PLAIN_KEY.test(key) ? key : 'this setting'} ${reason}`);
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

/** The `-D` flags that would take effect in Java, under their full names. */
export function readFlags(env: NodeJS.ProcessEnv): Property[] {
  return [...new Map(readAllFlags(env).map((flag) => [flag.key, flag])).values()];
}
