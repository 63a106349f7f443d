import { createPrivateKey, X509Certificate } from 'node:crypto';
import { derOf, loadForge } from './forge.js';
import type { StoreContents } from './stores.js';

/** Node's own `pfx` option cannot open a store that has no key, and would trust the authorities in a key store. */
export function readPkcs12(bytes: Buffer, password: string): StoreContents {
  const { asn1, pkcs12, pki } = loadForge();
  const { safeContents } = pkcs12.pkcs12FromAsn1(asn1.fromDer(bytes.toString('latin1')), password);
  const bags = safeContents.flatMap(({ safeBags }) => safeBags);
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
