import { MalformedError } from '@rookery/protocol';
import type { Shape } from './shapes.js';

/** For the few values that are stored as text. Throws `MalformedError` unless the value has the shape. */
export function parseJson<T>(text: string, shape: Shape<T>, what: string): T {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (cause) {
    throw new MalformedError(`${what} is not JSON`, { cause });
  }
  if (!shape(value)) throw new MalformedError(`${what} has the wrong shape`);
  return value;
}
