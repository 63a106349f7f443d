import { expect, test } from 'vitest';
import { digestProofs, parseDirectives, quoted } from './digest-md5.js';

test("the proofs are those of RFC 2831's example", () => {
  const realm = 'elwood.innosoft.com';
  const nonces = { nonce: 'OA6MG9tEQGm2hh', cnonce: 'OA6MHXh6VqTrRk' };
  expect(digestProofs({ username: 'chris', password: 'secret', realm, uri: `imap/${realm}`, ...nonces })).toEqual({
    client: 'd388dad90d4bbd760a152321f2143af7',
    server: 'ea40f60335c427b5527b84dbabcdfffd',
  });
});

test('directives are read with their quoting undone', () => {
  const awkward = 'a,"b"\\=';
  const directives = parseDirectives(Buffer.from(`Name = ${quoted(awkward)}, ,nc=01,empty="",`));
  expect(Object.fromEntries(directives)).toEqual({ name: awkward, nc: '01', empty: '' });
});

test.each(['a', 'a="b', 'a=1,a=2', 'a="b"c', `a=${'b'.repeat(5000)}`])(
  'malformed directives %# are refused',
  (text) => {
    expect(parseDirectives(Buffer.from(text))).toBeUndefined();
  },
);
