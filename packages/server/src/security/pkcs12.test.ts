import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readPkcs12 } from './pkcs12.js';

const read = (name) => readFileSync(join(import.meta.dirname, '../../../../test/fixtures/stores', name));
const pemOf = (key) => key.export({ type: 'pkcs8', format: 'pem' });

test.each([
  ['pss-signed', 'pss-signed', 'secret'],
  ['pss-key', 'pss-key', 'secret'],
  ['ec', 'ec', 'secret'],
  ['legacy', 'ec', 'pässwörd'],
  ['unicode', 'ec', 'pässwörd'],
  ['plain', 'ec', 'secret'],
  ['no-mac', 'ec', 'secret'],
])('%s.p12 gives the very key and certificate that went into it, and only for its password', (name, from, password) => {
  const { keys, certificates } = readPkcs12(read(`${name}.p12`), password);
  expect(certificates.map(({ raw }) => raw)).toEqual([new X509Certificate(read(`${from}.crt`)).raw]);
  expect(keys.map(pemOf)).toEqual([pemOf(createPrivateKey(read(`${from}.key`)))]);
  expect(() => readPkcs12(read(`${name}.p12`), `${password}é`)).toThrow();
});

test('a store whose content was changed fails its MAC', () => {
  const bytes = read('plain.p12');
  const { raw } = new X509Certificate(read('ec.crt'));
  bytes[bytes.indexOf(raw) + raw.length - 1] ^= 1;
  expect(() => readPkcs12(bytes, 'secret')).toThrow('its MAC does not match');
});
