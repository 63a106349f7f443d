import { existsSync } from 'node:fs';
import { join } from 'node:path';

export type ServerKind = 'rookery' | 'apache';

/** This checkout's `rookery` command. It runs the last build, not the sources. */
export const ROOKERY_BIN = join(import.meta.dirname, '../../../node_modules/.bin/rookery');

/** A class path of Debian's jars. */
export const debianJars = (...names: string[]): string => names.map((name) => `/usr/share/java/${name}.jar`).join(':');

export const ZOOKEEPER_CLASS_PATH = debianJars(
  'zookeeper',
  'zookeeper-jute',
  'slf4j-api',
  'slf4j-simple',
  'metrics-core',
  'snappy-java',
  'commons-io',
  'commons-cli',
  // TLS needs these, and the manifest of Debian's jar leaves them out.
  'netty-codec',
  'netty-resolver',
);

export const isApacheInstalled = (): boolean => existsSync(debianJars('zookeeper'));

/** The command line that runs one member, up to the path of its zoo.cfg. */
export function serverCommand(kind: ServerKind, jvmFlags: readonly string[]): string[] {
  if (kind === 'rookery') return [process.execPath, ROOKERY_BIN, 'server'];
  return [
    'java',
    '-Xmx2g',
    '-Dzookeeper.jmx.log4j.disable=true',
    '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
    ...jvmFlags,
    '-cp',
    ZOOKEEPER_CLASS_PATH,
    'org.apache.zookeeper.server.quorum.QuorumPeerMain',
  ];
}
