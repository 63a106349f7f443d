import { createPrivateKey, X509Certificate } from 'node:crypto';
import { ConfigError, readBytes } from '../config/sources.js';
import type { Store, TlsConfig } from '../config/tls.js';
import { type Credentials, isCurrent } from './certificate-checks.js';
import { readPkcs12, type StoreContents } from './pkcs12.js';

const JAVA_STORE_TYPES = new Map([
  ['feedfeed', 'JKS'],
  ['cececece', 'JCEKS'],
]);
const PEM_BLOCK = /-----BEGIN ([A-Z\d ]+)-----[^]*?-----END \1-----/g;

function readPem(text: string, passphrase: string): StoreContents {
  const blocks = [...text.replace(/^[ \t]+/gm, '').matchAll(PEM_BLOCK)];
  if (blocks.length !== text.split('-----BEGIN ').length - 1) throw new Error('a PEM block is cut short');
  const labelled = (ending: string) => blocks.filter(([, label]) => label!.endsWith(ending)).map(([block]) => block);
  return {
    keys: labelled('PRIVATE KEY').map((key) => createPrivateKey({ key, passphrase })),
    certificates: labelled('CERTIFICATE').map((block) => new X509Certificate(block)),
  };
}

/** The format is detected from the content, not from the file's name. */
function readStore(store: Store): StoreContents {
  const { file } = store;
  const bytes = readBytes(file);
  const javaType = JAVA_STORE_TYPES.get(bytes.toString('hex', 0, 4));
  if (javaType !== undefined) {
    const quoted = (path: string): string => `'${path.replaceAll("'", String.raw`'\''`)}'`;
    const from = `-srckeystore ${quoted(file)} -srcstoretype ${javaType}`;
    const to = `-destkeystore ${quoted(`${file}.p12`)} -deststoretype PKCS12`;
    throw new ConfigError(`${file}: is a ${javaType} store. Convert it with: keytool -importkeystore ${from} ${to}`);
  }
  const password = store.password();
  try {
    return bytes.includes('-----BEGIN ') ? readPem(bytes.toString(), password) : readPkcs12(bytes, password);
  } catch (cause) {
    throw new ConfigError(`${file}: the password is wrong, or it is not a whole PEM or PKCS12 store`, { cause });
  }
}

/** The private key as PEM, and its chain of certificates, its own first. */
export function readKeyStore(store: Store): { key: string; chain: X509Certificate[] } {
  const { keys, certificates: listed } = readStore(store);
  // A renewal can leave the old certificate in the store, beside a new one for the same key.
  const certificates = [...listed.filter(isCurrent), ...listed.filter((certificate) => !isCurrent(certificate))];
  const [key] = keys;
  if (key === undefined || keys.length > 1) {
    throw new ConfigError(`${store.file}: holds ${keys.length} private keys, and a key store must hold one`);
  }
  const own = certificates.find((certificate) => certificate.checkPrivateKey(key));
  if (own === undefined) throw new ConfigError(`${store.file}: holds no certificate for its private key`);
  const chain = new Set([own]);
  for (const certificate of chain) {
    chain.add(certificates.find((issuer) => certificate.checkIssued(issuer)) ?? certificate);
  }
  return { key: key.export({ type: 'pkcs8', format: 'pem' }).toString(), chain: [...chain] };
}

/** OpenSSL's trust settings, in DER: good for TLS servers and for TLS clients. */
const TRUSTED_FOR_TLS = Buffer.from('3016301406082b0601050507030106082b06010505070302', 'hex');

/**
 * Marks a certificate as trusted whether or not it is a root, as Java's trust stores do. Node's TLS server ignores
 * `allowPartialTrustChain`, which would do the same.
 */
export function asTrustAnchor({ raw }: X509Certificate): string {
  const lines = Buffer.concat([raw, TRUSTED_FOR_TLS])
    .toString('base64')
    .replace(/.{1,64}/g, '$&\n');
  return `-----BEGIN TRUSTED CERTIFICATE-----\n${lines}-----END TRUSTED CERTIFICATE-----\n`;
}

export function readTrustStore(store: Store): readonly X509Certificate[] {
  const { certificates } = readStore(store);
  if (certificates.length === 0) throw new ConfigError(`${store.file}: holds no certificate`);
  return certificates;
}

export const readCredentials = ({ keyStore, trustStore }: TlsConfig): Credentials => ({
  ...readKeyStore(keyStore),
  trusted: trustStore ? readTrustStore(trustStore) : [],
});
