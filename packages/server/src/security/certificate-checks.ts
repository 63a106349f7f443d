import type { X509Certificate } from 'node:crypto';
import { checkServerIdentity } from 'node:tls';
import type { TlsConfig } from '../config/tls.js';

/** What a key store and a trust store hold. */
export interface Credentials {
  /** As PEM. */
  readonly key: string;
  /** This member's certificate first. */
  readonly chain: readonly X509Certificate[];
  readonly trusted: readonly X509Certificate[];
}

/** A reason for which the other end of a connection would refuse these credentials, or they would refuse it. */
export interface Flaw {
  readonly kind: 'dates' | 'purpose' | 'trust' | 'host';
  readonly reason: string;
}

const SERVER_AUTH = '1.3.6.1.5.5.7.3.1';
const CLIENT_AUTH = '1.3.6.1.5.5.7.3.2';

export const startOf = ({ validFrom }: X509Certificate): number => Date.parse(validFrom);
export const endOf = ({ validTo }: X509Certificate): number => Date.parse(validTo);
export const isCurrent = (certificate: X509Certificate): boolean =>
  startOf(certificate) <= Date.now() && Date.now() < endOf(certificate);

/** Node gives no subject at all for a certificate that has only alternative names. */
export const nameOf = ({ subject }: X509Certificate): string => (subject || '').split('\n').reverse().join();

function datesOf(certificate: X509Certificate): string {
  const [verb, time] =
    Date.now() < startOf(certificate)
      ? ['is not valid until', startOf(certificate)]
      : ['expired at', endOf(certificate)];
  return `the certificate of ${nameOf(certificate)} ${verb} ${new Date(time).toISOString()}`;
}

const isSignedBy = (certificate: X509Certificate, issuer: X509Certificate): boolean =>
  issuer.ca && certificate.checkIssued(issuer) && certificate.verify(issuer.publicKey);

/** The certificates of the trust store that the chain leads to, whatever their dates. */
export function anchorsOf({ chain, trusted }: Credentials): X509Certificate[] {
  const anchors: X509Certificate[] = [];
  for (const [index, certificate] of chain.entries()) {
    if (index > 0 && !isSignedBy(chain[index - 1]!, certificate)) break;
    anchors.push(...trusted.filter((anchor) => anchor.raw.equals(certificate.raw) || isSignedBy(certificate, anchor)));
  }
  return anchors;
}

/** The names and addresses that a certificate is for. */
export function hostsOf(certificate: X509Certificate): string[] {
  const names = [...(certificate.subjectAltName ?? '').matchAll(/(?:^|, )(?:DNS|IP Address):([^,]+)/g)];
  return (names.length > 0 ? names : [...nameOf(certificate).matchAll(/\bCN=([^,]+)/g)]).map(([, host]) => host!);
}

/** `ownHosts` are the names by which peers reach this member, if they are known. */
export function flawsOf(credentials: Credentials, config: TlsConfig, ownHosts: readonly string[]): Flaw[] {
  const { chain, trusted } = credentials;
  const { keyStore, trustStore = keyStore, forPeers } = config;
  const own = chain[0]!;
  const flaws: Flaw[] = [];
  const add = (kind: Flaw['kind'], { file }: typeof keyStore, reason: string): void =>
    void flaws.push({ kind, reason: `${file}: ${reason}` });

  for (const certificate of chain) if (!isCurrent(certificate)) add('dates', keyStore, datesOf(certificate));
  const anchors = forPeers ? anchorsOf(credentials) : [];
  const needed = anchors.length > 0 ? anchors : trusted;
  const usesTrustStore = forPeers || config.clientAuth !== 'none';
  if (usesTrustStore && needed.length > 0 && !needed.some(isCurrent)) add('dates', trustStore, datesOf(needed[0]!));

  // Node gives the extended key usage under this name. A certificate that lists none is good for any.
  const purposes = own.keyUsage as readonly string[] | undefined;
  if (purposes?.includes(SERVER_AUTH) === false) add('purpose', keyStore, 'the certificate is not for TLS servers');
  if (!forPeers) return flaws;

  if (config.clientAuth !== 'none' && purposes?.includes(CLIENT_AUTH) === false) {
    add('purpose', keyStore, 'the certificate is not for TLS clients, and a member is one when it calls another');
  }
  if (anchors.length === 0) add('trust', trustStore, `does not trust this member's certificate in ${keyStore.file}`);
  const isFor = (host: string): boolean => checkServerIdentity(host, own.toLegacyObject()) === undefined;
  if (config.checksHosts && ownHosts.length > 0 && !ownHosts.some(isFor)) {
    add('host', keyStore, `the certificate does not name ${ownHosts.join(' or ')}`);
  }
  return flaws;
}
