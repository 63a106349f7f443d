import type { CLIENT_TLS_SETTINGS } from './security-settings.js';
import { readTable, type Refuse } from './settings.js';
import { type Property, readText } from './sources.js';
import type { TlsVersion } from './tls-types.js';

export interface Store {
  readonly file: string;
  /** The store, and its password file if it has one. */
  readonly files: readonly string[];
  /** A function, so that a password file is read at each reload and no dump of the configuration shows the value. */
  readonly password: () => string;
}

export interface TlsConfig {
  /** Whether it is for the links between members. */
  readonly forPeers: boolean;
  readonly keyStore: Store;
  readonly trustStore: Store | undefined;
  readonly clientAuth: 'need' | 'want' | 'none';
  /**
   * Whether a server's certificate must name the host that was dialled, and whether a caller's must name the host that
   * it calls from.
   */
  readonly checksHosts: boolean;
  readonly checksCallerHosts: boolean;
  /** Oldest first. */
  readonly versions: readonly TlsVersion[];
  /** By OpenSSL's names. */
  readonly ciphers: readonly string[] | undefined;
  /** Whether the plain port takes TLS and plain connections alike. */
  readonly isUnified: boolean;
}

function storeOf(file: string, password = '', passwordFile: string | undefined): Store {
  if (passwordFile === undefined) return { file, files: [file], password: () => password };
  return { file, files: [file, passwordFile], password: () => readText(passwordFile).replace(/\n+$/, '') };
}

export function readTls(
  table: typeof CLIENT_TLS_SETTINGS,
  given: ReadonlyMap<string, Property>,
  refuse: Refuse,
  { forPeers, isUnified }: { forPeers: boolean; isUnified: boolean },
): TlsConfig {
  const values = readTable(table, given);
  const { keyStore, trustStore, clientAuth, checksHosts, checksCallerHosts = forPeers, ciphers } = values;
  if (keyStore === undefined) throw refuse(table.keyStore, 'is not set, and TLS needs it');
  if (trustStore === undefined && (forPeers || clientAuth !== 'none')) {
    throw refuse(table.trustStore, `is not set, so no ${forPeers ? 'member' : 'client'}'s certificate can be checked`);
  }
  const versions = values.versions.filter(
    (version) => ciphers?.some((name) => name.startsWith('TLS_') === (version === 'TLSv1.3')) ?? true,
  );
  if (versions.length === 0) throw refuse(table.ciphers, `has no suite for ${values.versions.join()}`);
  return {
    forPeers,
    keyStore: storeOf(keyStore, values.keyStorePassword, values.keyStorePasswordFile),
    trustStore: trustStore ? storeOf(trustStore, values.trustStorePassword, values.trustStorePasswordFile) : undefined,
    clientAuth,
    checksHosts,
    checksCallerHosts: checksHosts && checksCallerHosts,
    versions,
    ciphers,
    isUnified,
  };
}
