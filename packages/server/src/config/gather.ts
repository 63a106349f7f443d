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

/** Flags that take no `zookeeper.` prefix. ZooKeeper reads these only as flags, so there a flag beats the file. */
const BARE_FLAG = /^(jute|znode|readonlymode|fsync|rookery)\./;

/** Everything that was given, by its name in zoo.cfg. Flags meant for Java itself are left out. */
export function gather(file: string | undefined, env: NodeJS.ProcessEnv, warnings: string[]): Map<string, Property> {
  const flags = readFlags(env);
  const prefixed = flags
    .filter(({ key }) => key.startsWith('zookeeper.'))
    .map((flag) => ({ ...flag, key: flag.key.slice('zookeeper.'.length) }));
  const bare = flags.filter(
    ({ key, value }) =>
      !key.startsWith('zookeeper.') && (BARE_FLAG.test(key) || isUnsupported(key) || isProtection(key, value)),
  );
  const lines = file === undefined ? [] : readProperties(file, warnings);
  const weakestFirst = [
    ...(file === undefined ? BUILT_IN : []),
    ...bare.filter(({ key }) => !BARE_FLAG.test(key)),
    ...prefixed,
    ...lines,
    ...bare.filter(({ key }) => BARE_FLAG.test(key)),
  ];
  return new Map(weakestFirst.map((property) => [property.key, property]));
}
