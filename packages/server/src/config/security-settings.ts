import { cipherSuites, tlsVersions } from './tls-types.js';
import { setting } from './settings.js';
import * as type from './value-types.js';

/** Java also takes a `file:` URL, and a leading `=`. */
const jaasPath: type.ValueType<string> = {
  expected: type.path.expected,
  parse: (text) => type.path.parse(text.replace(/^=?(file:(\/\/)?)?/, '')),
};

const schemes: type.ValueType<readonly string[]> = {
  expected: 'some of sasl, x509, digest and ip, between commas',
  parse(text) {
    const words = type.listOf(text);
    return words.length > 0 && words.every((word) => /^(sasl|x509|digest|ip)$/.test(word)) ? words : undefined;
  },
};

/**
 * These are kept apart from the other settings for two reasons: those are copied into `ServerConfig` wholesale, which
 * no password should be, and a misspelling of one of these is refused.
 */
export const SECURITY_SETTINGS = {
  peerSecretFile: setting('rookery.peerSecretFile', type.path),
  sslQuorum: setting('sslQuorum', type.boolean, false),
  peerPortUnified: setting('portUnification', type.boolean, false),
  securePort: setting('secureClientPort', type.integer(1, 65535)),
  secureHost: setting('secureClientPortAddress', type.host),
  clientPortUnified: setting('client.portUnification', type.boolean, false),
  x509SuperUser: setting('X509AuthenticationProvider.superUser', type.text),
  jaasFile: setting('java.security.auth.login.config', jaasPath),
  jaasSection: setting('sasl.serverconfig', type.text, 'Server'),
  saslSuperUser: setting('superUser', type.text),
  saslSuperPassword: setting('SASLAuthenticationProvider.superPassword', type.text),
  keepsFailedSaslClients: setting('allowSaslFailedClients', type.boolean, false),
  requiresSasl: setting('sessionRequireClientSASLAuth', type.boolean, false),
  enforcesAuth: setting('enforce.auth.enabled', type.boolean, false),
  enforcedSchemes: setting('enforce.auth.schemes', schemes),
  audits: setting('audit.enable', type.boolean, false),
  enforceQuota: setting('enforceQuota', type.boolean, false),
};

const tlsSettings = (prefix: string) => ({
  keyStore: setting(`${prefix}.keyStore.location`, type.path),
  keyStorePassword: setting(`${prefix}.keyStore.password`, type.text),
  keyStorePasswordFile: setting(`${prefix}.keyStore.passwordPath`, type.path),
  trustStore: setting(`${prefix}.trustStore.location`, type.path),
  trustStorePassword: setting(`${prefix}.trustStore.password`, type.text),
  trustStorePasswordFile: setting(`${prefix}.trustStore.passwordPath`, type.path),
  clientAuth: setting(`${prefix}.clientAuth`, type.oneOf('need', 'want', 'none'), 'need'),
  checksHosts: setting(`${prefix}.hostnameVerification`, type.boolean, true),
  checksCallerHosts: setting(`${prefix}.clientHostnameVerification`, type.boolean),
  versions: setting(`${prefix}.enabledProtocols`, tlsVersions, ['TLSv1.2', 'TLSv1.3']),
  ciphers: setting(`${prefix}.ciphersuites`, cipherSuites),
});

export const CLIENT_TLS_SETTINGS = tlsSettings('ssl');
export const PEER_TLS_SETTINGS = tlsSettings('ssl.quorum');

export const SECURITY_KEYS: readonly string[] = [SECURITY_SETTINGS, CLIENT_TLS_SETTINGS, PEER_TLS_SETTINGS].flatMap(
  (table) => Object.values(table).map(({ key }) => key),
);

export const PROVIDER_KEY = /^authProvider\./;
export const SUPER_USER_KEY = /^superUser(\.|$)/;
/** Keys that are accepted and have no effect, because Rookery detects the value itself or always behaves that way. */
const NEEDLESS_KEY =
  /^(serverCnxnFactory|sslQuorumReloadCertFiles|client\.certReload|ssl\.(quorum\.)?(protocol|(key|trust)Store\.type))$/;

/**
 * ZooKeeper ignores a security flag that lacks the `zookeeper.` prefix. Rookery obeys such a flag if it turns a
 * protection on, and ignores it if it would weaken one.
 */
export const isProtection = (key: string, value: string): boolean =>
  SECURITY_KEYS.includes(key) && !/super|allow|unification/i.test(key) && !/^(false|none|want)$/i.test(value);

export const isNeedlessKey = (key: string): boolean => NEEDLESS_KEY.test(key);

export const isSecurityKey = (key: string): boolean =>
  SECURITY_KEYS.includes(key) || [PROVIDER_KEY, SUPER_USER_KEY, NEEDLESS_KEY].some((pattern) => pattern.test(key));
