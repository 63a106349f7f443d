import { SECURITY_KEYS } from './security-settings.js';
import { SETTINGS } from './settings.js';
import { refusal, remark, type Property } from './sources.js';

/**
 * A protection or quorum rule that Rookery does not provide. A key that ends in `*` matches every key with that prefix.
 */
export interface Unsupported {
  readonly feature: string;
  readonly keys: readonly string[];
  /** The value that leaves the feature off, if that is not `false` or empty. */
  readonly off?: string;
}

export const UNSUPPORTED: readonly Unsupported[] = [
  {
    feature: 'a check for revoked certificates',
    keys: ['ssl.crl', 'ssl.ocsp', 'ssl.quorum.crl', 'ssl.quorum.ocsp', 'com.sun.net.ssl.checkRevocation'],
  },
  {
    feature: 'a check of certificates written in Java',
    keys: ['ssl.authProvider', 'ssl.quorum.authProvider'],
    off: 'x509',
  },
  { feature: 'TLS set up by a Java class', keys: ['ssl.context.supplier.class', 'ssl.quorum.context.supplier.class'] },
  { feature: 'TLS on the admin server', keys: ['admin.forceHttps', 'admin.needClientAuth', 'admin.portUnification'] },
  {
    feature: 'SASL or Kerberos between members',
    keys: ['quorum.auth.enableSasl', 'quorum.auth.serverRequireSasl', 'quorum.auth.learnerRequireSasl'],
  },
  { feature: 'a required scheme outside enforce.auth.schemes', keys: ['requireClientAuthScheme'] },
  { feature: "a check of the ensemble's name", keys: ['ensembleAuthName'] },
  { feature: 'a server without digest authentication', keys: ['DigestAuthenticationProvider.enabled'], off: 'true' },
  { feature: 'an audit logger written in Java', keys: ['audit.impl.class'] },
  { feature: 'a hierarchical quorum', keys: ['group.*', 'weight.*'] },
  { feature: 'a quorum oracle', keys: ['oraclePath'] },
];

/** Why some common keys are ignored. */
const REASONS = new Map([
  ['autopurge.purgeInterval', 'old files are purged after every snapshot'],
  ['forceSync', 'every write is synced'],
  ['snapCount', 'snapshots follow snapSizeLimitInKb'],
  ['peerType', "a member's role comes from its server.N line"],
  ['localSessionsEnabled', 'every session is global'],
  ['localSessionsUpgradingEnabled', 'every session is global'],
]);

/** Drops case and a needless `zookeeper.` prefix, so that a misspelt key can be matched to the one that was meant. */
const loosely = (key: string): string => key.toLowerCase().replace(/^(-d)?(zookeeper\.)?/, '');

function unsupportedBy(key: string): Unsupported | undefined {
  const name = loosely(key);
  const matches = (listed: string): boolean =>
    listed.endsWith('*') ? name.startsWith(loosely(listed.slice(0, -1))) : name === loosely(listed);
  return UNSUPPORTED.find(({ keys }) => keys.some(matches));
}

/**
 * The protective setting that `name` is a misspelling of, if any. `clientPortAddress` counts, because without it the
 * client port is open on every interface.
 */
const protectionMeantBy = (name: string): string | undefined =>
  [...SECURITY_KEYS, SETTINGS.clientHost.key].find((key) => loosely(key) === loosely(name));

export const isUnsupported = (key: string): boolean => unsupportedBy(key) !== undefined;

export const notGiven = (property: Property, feature: string): Error =>
  refusal(property, `asks for ${feature}, which Rookery does not provide: remove it to run without`);

/** Refuses a key that is not a setting, warns of it, or passes over it if it asks for what we do anyway. */
export function checkOtherKey(property: Property, warnings: string[]): void {
  const unsupported = unsupportedBy(property.key);
  if (unsupported !== undefined) {
    const value = property.value.toLowerCase();
    if (value === (unsupported.off ?? 'false') || (value === '' && unsupported.off === undefined)) return;
    throw notGiven(property, unsupported.feature);
  }
  const protection = protectionMeantBy(property.key);
  if (protection !== undefined) throw refusal(property, `is not a setting: did you mean ${protection}?`);
  const meant = Object.values(SETTINGS).find(({ key }) => loosely(key) === loosely(property.key));
  const reason = meant ? `did you mean ${meant.key}?` : (REASONS.get(property.key) ?? 'it means nothing to Rookery');
  warnings.push(remark(property, `is ignored: ${reason}`));
}
