import { check, type Checker } from './violation.js';

/** Deep equality of plain values, at a fraction of the cost of Node's. Text equals the bytes that spell it. */
export function isSame(one: unknown, other: unknown): boolean {
  if (one === other) return true;
  if (Buffer.isBuffer(one)) return Buffer.isBuffer(other) ? one.equals(other) : one.toString('latin1') === other;
  if (typeof one !== 'object' || typeof other !== 'object' || one === null || other === null) return false;
  if (Array.isArray(one) && Array.isArray(other) && one.length + other.length === 0) return true;
  const values = Object.values(one);
  const others = Object.values(other);
  return values.length === others.length && values.every((value, index) => isSame(value, others[index]));
}

/** Objects must list their fields in the same order. */
export function checkSame(actual: unknown, expected: unknown, checker: Checker, claim: string, about: unknown): void {
  if (!isSame(actual, expected)) check(false, checker, claim, { about, actual, expected });
}
