import { expect, test } from 'vitest';
import { subjectNameOf } from './subject-name.js';

const hex = (text) => Buffer.from(text, 'hex');
const definite = (tag, ...parts) => {
  const content = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const { length } = content;
  return Buffer.concat([Buffer.from(length < 128 ? [tag, length] : [tag, 0x82, length >> 8, length & 255]), content]);
};
const indefinite = (tag, ...parts) => Buffer.concat([Buffer.from([tag, 0x80]), ...parts, hex('0000')]);
const [CN, OU, EMAIL] = ['550403', '55040b', '2a864886f70d010901'];
const utf8 = (text) => definite(12, text);

/** Only the fields up to the subject, which is all that is read. */
function certificateOf(names, { wrap = definite, hasVersion = true } = {}) {
  const attribute = ([oid, value]) => wrap(0x30, definite(6, hex(oid)), value);
  const nameOf = (sets) => wrap(0x30, ...sets.map((set) => wrap(0x31, ...set.map(attribute))));
  const before = [hex('020107'), wrap(0x30), nameOf([[[CN, utf8('issuer')]]]), wrap(0x30)];
  return wrap(0x30, wrap(0x30, ...(hasVersion ? [hex('a003020102')] : []), ...before, nameOf(names)));
}

test.each<[string, Buffer, string]>([
  ['CN=zoë', utf8('zoë'), CN],
  ['CN=zoë', definite(20, Buffer.from('zoë', 'latin1')), CN],
  ['CN=zoë', definite(30, hex('007a006f00eb')), CN],
  [`CN=${'x'.repeat(300)}`, definite(19, 'x'.repeat(300)), CN],
  [String.raw`CN=\ a\,b\+c\=d\00\ `, utf8(' a,b+c=d\0 '), CN],
  ['CN=#0c01ff', utf8(hex('ff')), CN],
  ['1.2.840.113549.1.9.1=#1603614062', definite(22, 'a@b'), EMAIL],
  ['2.999.1=#0c0161', utf8('a'), '883701'],
])('an attribute is spelled as in Java: case %#', (expected, value, oid) => {
  expect(subjectNameOf(certificateOf([[[oid, value]]]))).toBe(expected);
});

test.each([{}, { hasVersion: false }, { wrap: indefinite }])('names come last first, in layout %#', (layout) => {
  const names = [[[OU, utf8('top')]], [CN, OU].map((oid) => [oid, utf8('x')])];
  expect(subjectNameOf(certificateOf(names, layout))).toBe('CN=x+OU=x,OU=top');
  expect(subjectNameOf(certificateOf([], layout))).toBe('');
});
