import { existsSync } from 'node:fs';
import { BUILT_IN_ORIGIN, gather } from './gather.js';
import { findOwnLine, isServerKey, isWildcard, parseServerLines, type ServerLine } from './members.js';
import { isSecurityKey, SECURITY_SETTINGS } from './security-settings.js';
import { readSecurity } from './security.js';
import type { ServerConfig } from './server-config.js';
import { readTable, type Refuse, SETTINGS, type Values } from './settings.js';
import { readProperties, refusal, type Property } from './sources.js';
import { isUnsupported, judgeOtherKey } from './unsupported.js';

const SETTING_KEYS = new Set(Object.values(SETTINGS).map(({ key }) => key));
const MIN_SNAPSHOTS_RETAINED = 3;
const MAX_DEFAULT_HEARTBEAT_MS = 50;

function readMembers(given: Iterable<Property>, dynamicFile: string | undefined, warnings: string[]): ServerLine[] {
  const lines = [...given].filter(({ key }) => isServerKey(key));
  if (dynamicFile === undefined) return parseServerLines(lines);
  if (lines[0] !== undefined) throw refusal(lines[0], 'belongs in the dynamicConfigFile, since one is set');
  for (const property of readProperties(dynamicFile, warnings)) {
    if (isServerKey(property.key)) lines.push(property);
    else if (isUnsupported(property.key)) judgeOtherKey(property, warnings);
    else if (property.key !== 'version') throw refusal(property, 'does not belong in a dynamicConfigFile');
  }
  // Starting alone would make a second ensemble of one.
  if (lines.length === 0) throw refusal({ key: 'dynamicConfigFile', origin: dynamicFile }, 'has no server.N line');
  return parseServerLines(lines);
}

function clientAddressOf(values: Values, own: ServerLine | undefined, refuse: Refuse): ServerConfig['clientAddress'] {
  const listed = own?.clientAddress;
  const port = values.clientPort ?? listed?.port;
  if (port === undefined) throw refuse(SETTINGS.clientPort, "is not set, here or on this member's server.N line");
  const [host, otherHost = host] = [values.clientHost, listed?.host].filter((name) => name && !isWildcard(name));
  const disagrees = `disagrees with ${own?.property.origin}`;
  if (listed !== undefined && listed.port !== port) throw refuse(SETTINGS.clientPort, disagrees);
  if (otherHost !== host) throw refuse(SETTINGS.clientHost, disagrees);
  return { host, port };
}

function timingOf(values: Values, refuse: Refuse) {
  const { tickTimeMs, minSessionTimeoutMs = 2 * tickTimeMs, maxSessionTimeoutMs = 20 * tickTimeMs } = values;
  if (minSessionTimeoutMs > maxSessionTimeoutMs) {
    const both = `${minSessionTimeoutMs} ms, above maxSessionTimeout at ${maxSessionTimeoutMs} ms`;
    throw refuse(SETTINGS.minSessionTimeoutMs, `comes to ${both}`);
  }
  const { heartbeatMs = Math.min(MAX_DEFAULT_HEARTBEAT_MS, Math.floor(minSessionTimeoutMs / 16) || 1) } = values;
  if (values.electionTimeoutMs < 2 * heartbeatMs) {
    throw refuse(SETTINGS.electionTimeoutMs, `must be at least two heartbeats, ${2 * heartbeatMs} ms`);
  }
  // A member drops a client once a third of its timeout passes with no word from the leader.
  if (values.heartbeatMs !== undefined && 8 * heartbeatMs > minSessionTimeoutMs) {
    throw refuse(SETTINGS.heartbeatMs, 'must be at most an eighth of minSessionTimeout');
  }
  return { minSessionTimeoutMs, maxSessionTimeoutMs, heartbeatMs };
}

/** Reads zoo.cfg, myid and the JVM flags. With no file, a standalone server on loopback. Throws `ConfigError`. */
export function loadConfig(
  file: string | undefined,
  env: NodeJS.ProcessEnv,
): { config: ServerConfig; warnings: string[] } {
  const warnings: string[] = [];
  const given = gather(file, env, warnings);
  const refuse: Refuse = ({ key }, reason) => {
    const property = given.get(key);
    if (property !== undefined) return refusal(property, reason);
    const misspelt = [...given.values()].find((other) => other.key.toLowerCase() === key.toLowerCase());
    const hint =
      misspelt === undefined ? '' : ` (keys are case-sensitive, and ${misspelt.origin} says ${misspelt.key})`;
    return refusal({ key, origin: file ?? BUILT_IN_ORIGIN }, reason + hint);
  };
  for (const [key, property] of given) {
    if (!SETTING_KEYS.has(key) && !isServerKey(key) && !isSecurityKey(key)) judgeOtherKey(property, warnings);
  }

  const values = readTable(SETTINGS, given);
  const {
    dataDir,
    createDataDirs,
    dynamicConfigFile,
    snapshotAfterKib,
    clientHost: _,
    clientPort: __,
    ...rest
  } = values;
  if (dataDir === undefined) throw refuse(SETTINGS.dataDir, 'is not set');
  const { dataLogDir = dataDir } = values;
  const absent = createDataDirs ? undefined : [dataDir, dataLogDir].find((folder) => !existsSync(folder));
  if (absent !== undefined) throw refuse(SETTINGS.createDataDirs, `is false, and ${absent} does not exist`);

  const lines = readMembers(given.values(), dynamicConfigFile, warnings);
  const own = findOwnLine(lines, dataDir);
  const security = readSecurity(given, env, refuse, warnings);
  const plainPort = values.clientPort ?? own?.clientAddress?.port;
  if (plainPort !== undefined && plainPort === security.secureAddress?.port) {
    throw refuse(
      SECURITY_SETTINGS.securePort,
      'is the plain port too: for both on one port, set client.portUnification',
    );
  }
  const config: ServerConfig = {
    ...rest,
    ...timingOf(values, refuse),
    myId: own?.id ?? 0,
    members: lines.map(({ id, peerAddresses, isVoter, published }) => ({ id, peerAddresses, isVoter, published })),
    dataDir,
    dataLogDir,
    security,
    clientAddress: (plainPort === undefined && security.secureAddress) || clientAddressOf(values, own, refuse),
    // ZooKeeper always answers srvr, which zkServer.sh depends on. Read-only clients find a quorum by isro.
    fourLetterWords: [...new Set([...values.fourLetterWords, 'srvr', ...(values.readOnlyModeEnabled ? ['isro'] : [])])],
    snapshotAfterBytes: snapshotAfterKib * 1024,
    snapshotsRetained: Math.max(MIN_SNAPSHOTS_RETAINED, values.snapshotsRetained),
  };
  return { config, warnings };
}
