// Reads the PKCS12 format of RFC 7292. node-forge supplies its BER parser, key derivation and ciphers. Its own
// `pkcs12FromAsn1` is not used, because it returns RSA keys and certificates only as objects, and encoding those again
// changes the bytes of an RSA-PSS one.
import { createHmac, createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { createRequire } from 'node:module';
import { utf8Bytes } from '@rookery/protocol';
import type * as Forge from 'node-forge';

export interface StoreContents {
  readonly keys: readonly KeyObject[];
  readonly certificates: readonly X509Certificate[];
}

type Asn1 = Forge.asn1.Asn1;

/** The part of node-forge's `pki` that its typings leave out. */
interface PasswordEncryption {
  readonly maxIterations: number;
  getCipher(oid: string, parameters: Asn1, password: string): Forge.cipher.BlockCipher;
}

const MAC_HASHES = ['md5', 'sha1', 'sha256', 'sha384', 'sha512'] as const;
/** Tells PKCS12's key derivation that the key is for the MAC. */
const MAC_KEY_ID = 3;

/** It is loaded on first use, so that a member with no PKCS12 store never pays for it. */
const forge = (): typeof Forge & { pki: { pbe: PasswordEncryption } } => createRequire(import.meta.url)('node-forge');

const partsOf = ({ value }: Asn1): Asn1[] => value as Asn1[];
/** The value that lies at a path of indexes below `value`. */
const at = (value: Asn1, ...path: number[]): Asn1 => path.reduce((outer, index) => partsOf(outer)[index]!, value);
/** node-forge holds bytes in strings, one to a character. BER may split an OCTET STRING into several. */
const octetsOf = ({ value }: Asn1): string => (typeof value === 'string' ? value : value.map(octetsOf).join(''));
const bufferOf = (octets: string): Buffer => Buffer.from(octets, 'latin1');
const parse = (octets: string): Asn1 => forge().asn1.fromDer(octets);
/** The OID that a structure starts with, and node-forge's name for it. */
const oidOf = (value: Asn1): string => forge().asn1.derToOid(octetsOf(at(value, 0)));
const typeOf = (value: Asn1): string | undefined => forge().pki.oids[oidOf(value)];

function verifyMac(macData: Asn1, content: string, password: string): void {
  const { md, pkcs12, pki, util } = forge();
  const [digestInfo, salt, count] = partsOf(macData) as [Asn1, Asn1, Asn1?];
  const hashName = MAC_HASHES.find((name) => name === typeOf(at(digestInfo, 0)));
  const iterations = count ? parseInt(util.bytesToHex(octetsOf(count)), 16) : 1;
  if (hashName === undefined || !(iterations <= pki.pbe.maxIterations)) throw new Error('its MAC is not supported');
  const expected = bufferOf(octetsOf(at(digestInfo, 1)));
  const hash = md[hashName].create();
  const key = pkcs12.generateKey(
    password,
    util.createBuffer(octetsOf(salt)),
    MAC_KEY_ID,
    iterations,
    hash.digestLength,
    hash,
  );
  const actual = createHmac(hashName, bufferOf(key.getBytes())).update(bufferOf(content)).digest();
  if (!actual.equals(expected)) throw new Error('its MAC does not match');
}

function decrypt(algorithm: Asn1, encrypted: Asn1, password: string): string {
  const { pki, util } = forge();
  // PBES2 takes the password as UTF-8. The older schemes, like the MAC, take it as UTF-16.
  const secret = typeOf(algorithm) === 'pkcs5PBES2' ? utf8Bytes(password) : password;
  const cipher = pki.pbe.getCipher(oidOf(algorithm), at(algorithm, 1), secret);
  cipher.update(util.createBuffer(octetsOf(encrypted)));
  if (!cipher.finish()) throw new Error('it cannot be decrypted');
  return cipher.output.getBytes();
}

/** A store has several sections, each plain or encrypted. A section lists "bags", each with one key or certificate. */
function bagsOf(section: Asn1, password: string): Asn1[] {
  const content = at(section, 1, 0);
  if (typeOf(section) === 'data') return partsOf(parse(octetsOf(content)));
  if (typeOf(section) !== 'encryptedData') throw new Error(`it has a section of type ${oidOf(section)}`);
  return partsOf(parse(decrypt(at(content, 1, 1), at(content, 1, 2), password)));
}

const keyOf = (octets: string): KeyObject => createPrivateKey({ key: bufferOf(octets), format: 'der', type: 'pkcs8' });

/** Node's own `pfx` option cannot open a store that has no key, and would trust the authorities in a key store. */
export function readPkcs12(bytes: Buffer, password: string): StoreContents {
  const [, body, macData] = partsOf(parse(bytes.toString('latin1'))) as [Asn1, Asn1, Asn1?];
  const content = octetsOf(at(body, 1, 0));
  if (macData !== undefined) verifyMac(macData, content, password);
  const keys: KeyObject[] = [];
  const certificates: X509Certificate[] = [];
  for (const bag of partsOf(parse(content)).flatMap((section) => bagsOf(section, password))) {
    const [type, value] = [typeOf(bag), at(bag, 1, 0)];
    if (type === 'certBag') certificates.push(new X509Certificate(bufferOf(octetsOf(at(value, 1, 0)))));
    else if (type === 'pkcs8ShroudedKeyBag') keys.push(keyOf(decrypt(at(value, 0), at(value, 1), password)));
    // A plain key is not wrapped in an OCTET STRING, so its outer structure has to be written out again.
    else if (type === 'keyBag') keys.push(keyOf(forge().asn1.toDer(value).getBytes()));
    else throw new Error(`it has a bag of type ${oidOf(bag)}`);
  }
  return { keys, certificates };
}
