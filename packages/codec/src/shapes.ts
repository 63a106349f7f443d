/** Tells whether a decoded value is a `T`. Most damaged MessagePack still decodes, so nothing is used unchecked. */
export type Shape<T> = (value: unknown) => value is T;
export type Shaped<S> = S extends Shape<infer T> ? T : never;

/** A whole number from 0 to 2^53 - 1: a zxid, epoch, id or count. */
export const natural = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;
export const number = (value: unknown): value is number => Number.isFinite(value);
export const bigint = (value: unknown): value is bigint => typeof value === 'bigint';
export const boolean = (value: unknown): value is boolean => typeof value === 'boolean';
export const string = (value: unknown): value is string => typeof value === 'string';
export const buffer = (value: unknown): value is Buffer => Buffer.isBuffer(value);
/** A list whose items the caller checks as it reads them. */
export const anyList = (value: unknown): value is unknown[] => Array.isArray(value);

export function oneOf<const T extends readonly unknown[]>(...allowed: T): Shape<T[number]> {
  return (value): value is T[number] => allowed.includes(value);
}

export function list<T>(item: Shape<T>): Shape<T[]> {
  return (value): value is T[] => Array.isArray(value) && value.every((each) => item(each));
}

export function tuple<T extends unknown[]>(...items: { [K in keyof T]: Shape<T[K]> }): Shape<T> {
  return (value): value is T => {
    if (!Array.isArray(value) || value.length !== items.length) return false;
    for (let i = 0; i < items.length; i++) if (!items[i]!(value[i])) return false;
    return true;
  };
}

export function either<T extends unknown[]>(...options: { [K in keyof T]: Shape<T[K]> }): Shape<T[number]> {
  return (value): value is T[number] => options.some((option) => option(value));
}

export function nullable<T>(shape: Shape<T>): Shape<T | null> {
  return (value): value is T | null => value === null || shape(value);
}
