// Types do not bind a JavaScript caller, and a version or an option that is ignored gives a wrong result in silence.
import { types } from 'node:util';
import { invalidArgument } from './errors.js';

/**
 * Returns undefined for a good value, and otherwise the words that follow the value's name in the error. Names are
 * joined on the way out, so a good value costs no string.
 */
export type Rule = (value: unknown) => string | undefined;

/** A rule for each field of `T`. */
export type Fields<T> = { readonly [Name in keyof T]-?: Rule };

/** Throws INVALID_ARGUMENT unless the value keeps the rule. */
export function check(name: string, value: unknown, rule: Rule): void {
  const problem = rule(value);
  if (problem !== undefined) throw invalidArgument(name + problem);
}

/** A string's text is left out, because it may be a secret. */
function describe(value: unknown): string {
  if (value === undefined || value === null || typeof value === 'number' || typeof value === 'boolean')
    return String(value);
  if (Array.isArray(value)) return 'an array';
  if (ArrayBuffer.isView(value)) return 'bytes';
  return typeof value === 'object' ? 'an object' : `a ${typeof value}`;
}

const mustBe = (expected: string, value: unknown): string => ` must be ${expected}, not ${describe(value)}`;

export const rule =
  (expected: string, accepts: (value: unknown) => boolean): Rule =>
  (value) =>
    accepts(value) ? undefined : mustBe(expected, value);

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !ArrayBuffer.isView(value);

/** `instanceof` is quick, but fails for a value from another realm, such as a test runner's sandbox. */
const isBytes = (value: unknown): boolean => value instanceof Uint8Array || types.isUint8Array(value);

export const BOOLEAN = rule('true or false', (value) => typeof value === 'boolean');
export const STRING = rule('a string', (value) => typeof value === 'string');
export const BIGINT = rule('a bigint', (value) => typeof value === 'bigint');
export const FUNCTION = rule('a function', (value) => typeof value === 'function');
export const SIGNAL = rule(
  'an AbortSignal',
  (value) => isRecord(value) && typeof value.aborted === 'boolean' && typeof value.addEventListener === 'function',
);
export const TEXT_OR_BYTES = rule('a string or bytes', (value) => typeof value === 'string' || isBytes(value));
export const DATA = rule(
  'a string, a Buffer, a Uint8Array or null',
  (value) => typeof value === 'string' || value === null || isBytes(value),
);

export const integer = (min: number, max = 2 ** 31 - 1): Rule =>
  rule(
    `a whole number from ${min} to ${max}`,
    (value) => Number.isInteger(value) && (value as number) >= min && (value as number) <= max,
  );

export const oneOf = (...choices: readonly string[]): Rule =>
  rule(`one of ${choices.join(', ')}`, (value) => choices.includes(value as string));

export const arrayOf =
  (element: Rule): Rule =>
  (value) => {
    if (!Array.isArray(value)) return mustBe('an array', value);
    for (let i = 0; i < value.length; i++) {
      const problem = element(value[i]);
      if (problem !== undefined) return `[${i}]${problem}`;
    }
    return undefined;
  };

/** An object with these fields and no others. A field that is undefined counts as left out. */
export function object<T>(fields: Fields<T>, ...required: (keyof T & string)[]): Rule {
  const rules = new Map<string, Rule>(Object.entries(fields));
  const known = [...rules.keys()].join(', ');
  return (value) => {
    if (!isRecord(value)) return mustBe(`an object { ${known} }`, value);
    for (const name in value) {
      const given = value[name];
      if (given === undefined) continue;
      const field = rules.get(name);
      if (field === undefined) return ` has no field ${JSON.stringify(name)}: it takes ${known}`;
      const problem = field(given);
      if (problem !== undefined) return `.${name}${problem}`;
    }
    for (const name of required) if (value[name] === undefined) return `.${name} is missing`;
    return undefined;
  };
}

/** An object whose `type` says which rule it must keep. */
export function byType(rules: Readonly<Record<string, Rule>>): Rule {
  const type = oneOf(...Object.keys(rules));
  return (value) => {
    if (!isRecord(value)) return mustBe('an object with a type', value);
    const problem = type(value.type);
    return problem === undefined ? rules[value.type as string]!(value) : `.type${problem}`;
  };
}

/** The rule for a method's options: they may be left out, and so may each of them. All methods take a `signal`. */
export function optionsOf<T>(fields: Fields<Omit<T, 'signal'>>): Rule {
  const given = object({ ...fields, signal: SIGNAL });
  return (value) => (value === undefined ? undefined : given(value));
}

/** Options that hold only a `signal`. */
export const ABORTABLE = optionsOf({});
