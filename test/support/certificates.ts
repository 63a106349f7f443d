import { generateKeyPairSync } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { join } from 'node:path';
import forge from 'node-forge';

const DAY_MS = 86_400_000;
const newKey = () =>
  generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
/** Making keys is slow, and no test turns on two holders having different ones. */
const HOLDER_KEY = newKey();
let serial = 0;

/** When a certificate starts and ends, in days from now, and what else it says. */
interface Terms {
  readonly fromDays?: number;
  readonly days?: number;
  readonly extensions?: readonly object[];
}

function certify(key: string, name: string, issuer: { key: string; name: string }, terms: Terms) {
  const { fromDays = -9, days = 90, extensions = [] } = terms;
  const certificate = forge.pki.createCertificate();
  const { n, e } = forge.pki.privateKeyFromPem(key);
  const subject = (value: string) => [
    { shortName: 'O', value: 'Tests' },
    { shortName: 'CN', value },
  ];
  certificate.publicKey = forge.pki.setRsaPublicKey(n, e);
  certificate.serialNumber = String(1000 + ++serial);
  certificate.validity = {
    notBefore: new Date(Date.now() + fromDays * DAY_MS),
    notAfter: new Date(Date.now() + days * DAY_MS),
  };
  certificate.setSubject(subject(name));
  certificate.setIssuer(subject(issuer.name));
  certificate.setExtensions([...extensions]);
  certificate.sign(forge.pki.privateKeyFromPem(issuer.key), forge.md.sha256.create());
  return forge.pki.certificateToPem(certificate);
}

/** A certificate authority. Subjects are `CN=name,O=Tests`. */
export class Authority {
  readonly key = newKey();
  readonly name: string;
  readonly cert: string;

  constructor(name: string, parent?: Authority, terms: Terms = {}) {
    this.name = name;
    this.cert = certify(this.key, name, parent ?? this, {
      ...terms,
      extensions: [{ name: 'basicConstraints', cA: true }],
    });
  }

  /** Gives options for `tls.connect`. */
  issue(name: string, hosts: readonly string[] = [], days?: number, terms: Terms = {}) {
    const altNames = hosts.map((host) => (isIP(host) ? { type: 7, ip: host } : { type: 2, value: host }));
    const extensions = [
      ...(hosts.length > 0 ? [{ name: 'subjectAltName', altNames }] : []),
      ...(terms.extensions ?? []),
    ];
    return { key: HOLDER_KEY, cert: certify(HOLDER_KEY, name, this, { ...terms, days, extensions }), ca: this.cert };
  }
}

/** Writes PEM stores, and gives the lines of zoo.cfg that name them. */
export function storeSettings(folder: string, prefix: string, { key, cert, ca }: ReturnType<Authority['issue']>) {
  const write = (store: string, text: string) => {
    const file = join(folder, `${prefix}.${store}.pem`);
    writeFileSync(file, text);
    return { [`${prefix}.${store}.location`]: file };
  };
  return { ...write('keyStore', key + cert), ...write('trustStore', ca) };
}
