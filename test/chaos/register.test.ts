import { expect, test } from 'vitest';
import { Register } from './register.js';

test.for([
  ['a lost write', (register) => register.beginRead()(0, ''), /a read got version 0 after 1/],
  ['a write that goes back', (register) => register.beginWrite('b').acknowledged(1), /a write got version 1 after 1/],
  ['a write run twice', (register) => register.beginRead()(2, 'a'), /a has versions 1 and 2/],
  ['an invented value', (register) => register.beginRead()(2, 'b'), /refused or never sent/],
  ['a fork', (register) => (register.beginWrite('b'), register.beginRead()(1, 'b')), /version 1 has two values/],
  [
    'a version that no write explains',
    (register) => (register.beginWrite('b').acknowledged(3), register.checkWhole()),
    /1 versions have only 0 writes/,
  ],
])('the history check catches %s', ([, misbehave, message]) => {
  const register = new Register('/r');
  register.beginWrite('a').acknowledged(1);
  expect(() => misbehave(register)).toThrow(message);
});
