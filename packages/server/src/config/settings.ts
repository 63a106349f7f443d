import { type ConfigError, refusal, type Property } from './sources.js';
import * as type from './value-types.js';
import { integer, orDefault, type ValueType } from './value-types.js';

export interface Setting<T = unknown, Default = unknown> {
  /** Its name in zoo.cfg. */
  readonly key: string;
  readonly type: ValueType<T>;
  /** The default. Undefined if there is none, or if it is worked out from other settings. */
  readonly fallback: Default;
}

export function setting<T>(key: string, type: ValueType<T>): Setting<T, undefined>;
export function setting<T>(key: string, type: ValueType<T>, fallback: NoInfer<T> & {}): Setting<T, T & {}>;
export function setting<T>(key: string, type: ValueType<T>, fallback?: T): Setting<T> {
  return { key, type, fallback };
}

const MIB = 2 ** 20;

/**
 * Every setting. One with the same name as a field of `ServerConfig` is copied there. Each has a row in
 * docs/configuration.md.
 */
export const SETTINGS = {
  dataDir: setting('dataDir', type.path),
  dataLogDir: setting('dataLogDir', type.path),
  createDataDirs: setting('datadir.autocreate', type.boolean, true),
  dynamicConfigFile: setting('dynamicConfigFile', type.path),
  reconfigEnabled: setting('reconfigEnabled', type.boolean, false),
  standaloneEnabled: setting('standaloneEnabled', type.boolean, true),
  readOnlyModeEnabled: setting('readonlymode.enabled', type.boolean, false),
  clientPort: setting('clientPort', integer(0, 65535)),
  clientHost: setting('clientPortAddress', type.host),
  clientPortListenBacklog: setting('clientPortListenBacklog', orDefault(integer(0)), 1024),
  quorumListenOnAllIps: setting('quorumListenOnAllIPs', type.boolean, false),
  tickTimeMs: setting('tickTime', integer(1, 100_000_000), 3000),
  initLimit: setting('initLimit', integer(1), 10),
  syncLimit: setting('syncLimit', integer(1), 5),
  minSessionTimeoutMs: setting('minSessionTimeout', orDefault(integer(1))),
  maxSessionTimeoutMs: setting('maxSessionTimeout', orDefault(integer(1))),
  heartbeatMs: setting('rookery.heartbeatMs', integer(1)),
  electionTimeoutMs: setting('rookery.electionTimeoutMs', integer(1), 800),
  maxConnectionsPerAddress: setting('maxClientCnxns', integer(0), 60),
  maxConnections: setting('maxCnxns', integer(0), 0),
  maxFrameBytes: setting('jute.maxbuffer', integer(1024, 512 * MIB), MIB - 1),
  handshakeTimeoutMs: setting('nio.sessionlessCnxnTimeout', integer(1), 10_000),
  ttlNodesEnabled: setting('extendedTypesEnabled', type.boolean, true),
  containerCheckIntervalMs: setting('znode.container.checkIntervalMs', integer(1), 1000),
  containerMaxNeverUsedMs: setting('znode.container.maxNeverUsedIntervalMs', integer(0, 2 ** 50), 0),
  skipAcl: setting('skipACL', type.yesOrNo, false),
  superDigest: setting('DigestAuthenticationProvider.superDigest', type.digest),
  digestAlgorithm: setting('DigestAuthenticationProvider.digestAlg', type.hashName, 'sha1'),
  fourLetterWords: setting('4lw.commands.whitelist', type.fourLetterWords, ['srvr']),
  adminEnabled: setting('admin.enableServer', type.boolean, true),
  adminHost: setting('admin.serverAddress', type.host, '127.0.0.1'),
  adminPort: setting('admin.serverPort', integer(0, 65535)),
  snapshotAfterKib: setting('snapSizeLimitInKb', orDefault(integer(1)), 64 * 1024),
  trustsEmptySnapshot: setting('snapshot.trust.empty', type.boolean, false),
  snapshotsRetained: setting('autopurge.snapRetainCount', integer(0), 3),
  historyRetainedBytes: setting('rookery.historyRetainedBytes', integer(0, 2 ** 50), 512 * MIB),
  logLevel: setting('rookery.logLevel', type.oneOf('debug', 'info', 'warn', 'error'), 'info'),
};

type ValueOf<S> = S extends Setting<infer T, infer Default> ? NonNullable<T> | Default : never;
export type ValuesOf<Table> = { readonly [Name in keyof Table]: ValueOf<Table[Name]> };
export type Values = ValuesOf<typeof SETTINGS>;

/** Makes an error that names the place where the setting was given, or zoo.cfg if it was not given. */
export type Refuse = (setting: { key: string }, reason: string) => ConfigError;

export function parseValue<T>(property: Property, { expected, parse }: ValueType<T>): T {
  const value = parse(property.value);
  if (value !== undefined) return value;
  const hint = /\s#/.test(property.value) ? ' (a comment needs a line of its own)' : '';
  throw refusal(property, `must be ${expected}${hint}`);
}

export function readTable<Table extends Record<string, Setting>>(
  table: Table,
  given: ReadonlyMap<string, Property>,
): ValuesOf<Table> {
  const values = Object.entries<Setting>(table).map(([name, { key, type, fallback }]) => {
    const property = given.get(key);
    return [name, (property && parseValue(property, type)) ?? fallback];
  });
  return Object.fromEntries(values) as ValuesOf<Table>;
}
