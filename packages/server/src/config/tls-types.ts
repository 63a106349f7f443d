import { getCiphers } from 'node:tls';
import { listOf, type ValueType } from './value-types.js';

export type TlsVersion = 'TLSv1.2' | 'TLSv1.3';

/** Versions before TLS 1.2 may be listed, but are never enabled. */
export const tlsVersions: ValueType<readonly TlsVersion[]> = {
  expected: 'TLSv1.2, TLSv1.3 or both',
  parse(text) {
    const words = listOf(text);
    const versions = (['TLSv1.2', 'TLSv1.3'] as const).filter((version) => words.includes(version));
    return versions.length > 0 && words.every((word) => /^TLSv1(\.[123])?$/.test(word)) ? versions : undefined;
  },
};

/** OpenSSL has names of its own for the suites of TLS 1.2, and keeps the standard ones, from `TLS_`, for 1.3. */
function openSslName(standard: string): string {
  if (!standard.includes('_WITH_')) return standard;
  return standard
    .replace(/^TLS_(RSA_)?|WITH_|CBC_|(?<=POLY1305)_SHA256/g, '')
    .replace('AES_', 'AES')
    .replaceAll('_', '-');
}

export const cipherSuites: ValueType<readonly string[]> = {
  expected: 'standard names of cipher suites that Node has, between commas',
  parse(text) {
    const names = listOf(text.toUpperCase()).map(openSslName);
    return names.length > 0 && names.every((name) => getCiphers().includes(name.toLowerCase())) ? names : undefined;
  },
};
