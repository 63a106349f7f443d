import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { arrayOf, BOOLEAN, byType, check, DATA, integer, object, optionsOf, STRING } from './arguments.js';

const step = byType({ put: object({ type: STRING, data: DATA }, 'data') });
const OPTIONS = optionsOf({ isQuick: BOOLEAN, count: integer(1, 9), steps: arrayOf(step) });

test.each([
  [undefined],
  [{ isQuick: undefined, other: undefined, count: 9, signal: AbortSignal.abort() }],
  [runInNewContext('({ steps: [{ type: "put", data: new Uint8Array(1) }] })')],
])('%o is taken', (options) => {
  expect(() => check('options', options, OPTIONS)).not.toThrow();
});

test.each([
  [0, 'options must be an object { isQuick, count, steps, signal }, not 0'],
  [{ isquick: true }, 'options has no field "isquick": it takes isQuick, count, steps, signal'],
  [{ constructor: 1 }, 'options has no field "constructor": it takes isQuick, count, steps, signal'],
  [{ isQuick: 'secret' }, 'options.isQuick must be true or false, not a string'],
  [{ count: 1.5 }, 'options.count must be a whole number from 1 to 9, not 1.5'],
  [{ signal: new AbortController() }, 'options.signal must be an AbortSignal, not an object'],
  [{ steps: [null] }, 'options.steps[0] must be an object with a type, not null'],
  [{ steps: [{ type: 'toString' }] }, 'options.steps[0].type must be one of put, not a string'],
  [{ steps: [{ type: 'put' }] }, 'options.steps[0].data is missing'],
])('%o is refused by name', (options, message) => {
  expect(() => check('options', options, OPTIONS)).toThrow(
    expect.objectContaining({ code: 'INVALID_ARGUMENT', message }),
  );
});
