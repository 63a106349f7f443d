import { MalformedError } from '@rookery/protocol';
import type { Shape } from './shapes.js';

/** Turns a value into what MessagePack carries, and back. */
export interface Codec<T> {
  encode(value: T): unknown;
  /** Throws `MalformedError`. */
  decode(wire: unknown): T;
}

/** A field with a plain shape travels as it is. */
export type Fields = Readonly<Record<string, Shape<unknown> | Codec<unknown>>>;

export type Decoded<F> = F extends Shape<infer T> ? T : F extends Codec<infer T> ? T : never;

export type RecordOf<F extends Fields> = { readonly [Name in keyof F]: Decoded<F[Name]> };

function codecOf(field: Fields[string], what: string): Codec<unknown> {
  if (typeof field !== 'function') return field;
  return {
    encode: (value) => value,
    decode(wire) {
      if (!field(wire)) throw new MalformedError(`${what} has the wrong shape`);
      return wire;
    },
  };
}

/**
 * Named fields that travel as a list, in the order declared. Items past the last known field are ignored, so a later
 * release can add a field at the end. It declares that field `optional`, since older releases do not send it.
 */
export function record<F extends Fields>(what: string, fields: F): Codec<RecordOf<F>> {
  const names = Object.keys(fields);
  const codecs = names.map((name) => codecOf(fields[name]!, `the field ${name} of ${what}`));
  return {
    encode: (value) => names.map((name, index) => codecs[index]!.encode(value[name])),
    decode(wire) {
      if (!Array.isArray(wire)) throw new MalformedError(`${what} is not a list`);
      const value: Record<string, unknown> = {};
      for (let index = 0; index < names.length; index++) value[names[index]!] = codecs[index]!.decode(wire[index]);
      return value as RecordOf<F>;
    },
  };
}

export function listOf<T>(item: Codec<T>): Codec<readonly T[]> {
  return {
    encode: (values) => values.map((value) => item.encode(value)),
    decode(wire) {
      if (!Array.isArray(wire)) throw new MalformedError('a list of records is not a list');
      return wire.map((each) => item.decode(each));
    },
  };
}

/** Absent, it is undefined here and nil on the wire. */
export function optional<T>(shape: Shape<T>): Codec<T | undefined> {
  const present = codecOf(shape, 'an optional field') as Codec<T>;
  return {
    encode: (value) => value ?? null,
    decode: (wire) => (wire === undefined || wire === null ? undefined : present.decode(wire)),
  };
}
