import { refuseUnappliedSwitches } from './image-variables.js';
import { isProtection } from './security-settings.js';
import { readFlags, readProperties, type Property } from './sources.js';
import { isUnsupported } from './unsupported.js';

export const BUILT_IN_ORIGIN = 'the built-in configuration';
const BUILT_IN: Property[] = Object.entries({
  dataDir: '.rookery/standalone',
  clientPortAddress: '127.0.0.1',
  clientPort: '2181',
  tickTime: '2000',
}).map(([key, value]) => ({ key, value, origin: BUILT_IN_ORIGIN }));

/**
 * Flags that take no `zookeeper.` prefix. ZooKeeper reads these settings only from flags, so for them a flag overrides
 * zoo.cfg.
 */
const BARE_FLAG = /^(jute|znode|readonlymode|fsync|rookery)\./;
const PREFIX = 'zookeeper.';
/** Keys that set up TLS for ZooKeeper's client as well as for its server. */
const SHARED_TLS_KEY = /^(ssl\.(?!quorum\.)|com\.sun\.net\.ssl\.)/;
const TLS_SWITCHES = ['secureClientPort', 'client.portUnification', 'sslQuorum', 'portUnification'];
const ZOOKEEPER_VARIABLES = ['SERVER_JVMFLAGS', 'JVMFLAGS'];

export const beatsFile = ({ key }: Property): boolean => BARE_FLAG.test(key);

/** A flag's name in zoo.cfg. Undefined for a flag that is meant for Java itself. */
export function keyOfFlag({ key, value }: Property): string | undefined {
  if (key.startsWith(PREFIX)) return key.slice(PREFIX.length);
  return BARE_FLAG.test(key) || isUnsupported(key) || isProtection(key, value) ? key : undefined;
}

function underKeys(flags: readonly Property[]): Property[] {
  return flags.flatMap((flag) => {
    const key = keyOfFlag(flag);
    return key === undefined ? [] : { ...flag, key };
  });
}

/**
 * A variable such as KAFKA_OPTS is read by other programs too. If this member has no TLS port, the TLS flags in such a
 * variable are meant for one of those programs, and are dropped.
 */
function dropClientTlsFlags(given: Map<string, Property>, flags: readonly Property[]): void {
  if (TLS_SWITCHES.some((key) => !/^(false)?$/i.test(given.get(key)?.value ?? ''))) return;
  for (const { key, origin } of underKeys(flags)) {
    const isShared = SHARED_TLS_KEY.test(key) && !ZOOKEEPER_VARIABLES.includes(origin);
    if (isShared && given.get(key)?.origin === origin) given.delete(key);
  }
}

/** Everything that was given, by its name in zoo.cfg. Flags meant for Java itself are left out. */
export function gather(file: string | undefined, env: NodeJS.ProcessEnv, warnings: string[]): Map<string, Property> {
  const flags = readFlags(env);
  const bare = flags.filter(({ key }) => !key.startsWith(PREFIX));
  const weakestFirst = [
    ...(file === undefined ? BUILT_IN : []),
    ...underKeys(bare.filter((flag) => !beatsFile(flag))),
    ...underKeys(flags.filter(({ key }) => key.startsWith(PREFIX))),
    ...(file === undefined ? [] : readProperties(file, warnings)),
    ...bare.filter(beatsFile),
  ];
  const given = new Map(weakestFirst.map((property) => [property.key, property]));
  dropClientTlsFlags(given, flags);
  refuseUnappliedSwitches(env, given);
  return given;
}
