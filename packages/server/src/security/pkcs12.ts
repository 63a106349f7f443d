import { createPrivateKey, X509Certificate } from 'node:crypto';
import { utf8Bytes } from '@rookery/protocol';
import { derOf, loadForge } from './forge.js';
import type { StoreContents } from './stores.js';

function open(bytes: Buffer, password: string) {
  const { asn1, pkcs12 } = loadForge();
  const store = asn1.fromDer(bytes.toString('latin1'));
  try {
    return pkcs12.pkcs12FromAsn1(store, password);
  } catch (error) {
    if (utf8Bytes(password) === password) throw error;
    // The MAC takes the password as UTF-16 and AES takes it as UTF-8, but forge gives both the same string.
    return pkcs12.pkcs12FromAsn1({ ...store, value: store.value.slice(0, 2) }, utf8Bytes(password));
  }
}

/** Node's own `pfx` option cannot open a store that has no key, and would trust the authorities in a key store. */
export function readPkcs12(bytes: Buffer, password: string): StoreContents {
  const { pki } = loadForge();
  const bags = open(bytes, password).safeContents.flatMap(({ safeBags }) => safeBags);
  const ofType = (...names: string[]) => bags.filter(({ type }) => names.some((name) => pki.oids[name] === type));
  // Forge decodes what is RSA, and leaves the rest as it found it.
  return {
    keys: ofType('keyBag', 'pkcs8ShroudedKeyBag')
      .map((bag) => derOf(bag.key ? pki.wrapRsaPrivateKey(pki.privateKeyToAsn1(bag.key)) : bag.asn1))
      .map((key) => createPrivateKey({ key, format: 'der', type: 'pkcs8' })),
    certificates: ofType('certBag').map(
      (bag) => new X509Certificate(derOf(bag.cert ? pki.certificateToAsn1(bag.cert) : bag.asn1)),
    ),
  };
}
