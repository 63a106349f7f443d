import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { isWildcard } from '@rookery/protocol';
import { BUILT_IN_ORIGIN, gather } from './gather.js';
import { clientAddressInComment, versionOfDynamicFile } from './dynamic-file.js';
import { clientAddressOf, findMyId, isServerKey, parseServerLines, type ServerLine } from './members.js';
import { isSecurityKey, SECURITY_SETTINGS } from './security-settings.js';
import { readSecurity } from './security.js';
import type { ServerConfig } from './server-config.js';
import { readTable, type Refuse, SETTINGS, type Values } from './settings.js';
import { readFlags, readProperties, readText, refusal, type Property } from './sources.js';
import { isUnsupported, checkOtherKey } from './unsupported.js';

const SETTING_KEYS = new Set(Object.values(SETTINGS).map(({ key }) => key));
const MIN_SNAPSHOTS_RETAINED = 3;
const MAX_DEFAULT_HEARTBEAT_MS = 50;

function readMembers(given: Iterable<Property>, dynamicFile: string | undefined, warnings: string[]) {
  const lines = [...given].filter(({ key }) => isServerKey(key));
  if (dynamicFile === undefined) return { lines: parseServerLines(lines), version: 0 };
  if (lines[0] !== undefined) throw refusal(lines[0], 'belongs in the dynamicConfigFile, since one is set');
  for (const property of readProperties(dynamicFile, warnings)) {
    if (isServerKey(property.key)) lines.push(property);
    else if (isUnsupported(property.key)) checkOtherKey(property, warnings);
    else if (property.key !== 'version') throw refusal(property, 'does not belong in a dynamicConfigFile');
  }
  // With no lines, this member would start standalone and take writes apart from its ensemble.
  if (lines.length === 0) throw refusal({ key: 'dynamicConfigFile', origin: dynamicFile }, 'has no server.N line');
  const text = readText(dynamicFile);
  const lastUsed = clientAddressInComment(text);
  return { lines: parseServerLines(lines), version: versionOfDynamicFile(dynamicFile, text), lastUsed };
}

/** zoo.cfg and the member's own line may both give the address, and must then agree. */
function checkClientAddress(
  values: Values,
  own: ServerLine | undefined,
  securePort: number | undefined,
  refuse: Refuse,
): void {
  const listed = own?.clientAddress;
  const port = values.clientPort ?? listed?.port;
  if (port === undefined) return;
  if (port === securePort) {
    throw refuse(
      SECURITY_SETTINGS.securePort,
      'is the plain port too: for both on one port, set client.portUnification',
    );
  }
  const [host, otherHost = host] = [values.clientHost, listed?.host].filter((name) => name && !isWildcard(name));
  const disagrees = `disagrees with ${own?.property.origin}`;
  if (listed !== undefined && listed.port !== port) throw refuse(SETTINGS.clientPort, disagrees);
  if (otherHost !== host) throw refuse(SETTINGS.clientHost, disagrees);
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

/** The soft limit on open files. Node raises it to the hard limit as it starts. */
function openFileLimit(): number {
  const { userLimits } = process.report.getReport() as { userLimits?: { open_files: { soft: number | 'unlimited' } } };
  return Number(userLimits?.open_files.soft) || Infinity;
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
    if (!SETTING_KEYS.has(key) && !isServerKey(key) && !isSecurityKey(key)) checkOtherKey(property, warnings);
  }

  const values = readTable(SETTINGS, given);
  const { dataDir, createDataDirs, snapshotAfterKib, clientHost, clientPort, ...rest } = values;
  if (dataDir === undefined) throw refuse(SETTINGS.dataDir, 'is not set');
  const { dataLogDir = dataDir } = values;
  const absent = createDataDirs ? undefined : [dataDir, dataLogDir].find((folder) => !existsSync(folder));
  if (absent !== undefined) throw refuse(SETTINGS.createDataDirs, `is false, and ${absent} does not exist`);

  const { lines, version, lastUsed } = readMembers(given.values(), values.dynamicConfigFile, warnings);
  const myId = findMyId(lines, dataDir, version > 0);
  const own = lines.find(({ id }) => id === myId);
  const security = readSecurity(given, env, refuse, warnings);
  // A line that a reconfig wrote overrides zoo.cfg, because zoo.cfg may have been read-only and so be out of date.
  checkClientAddress(values, version > 0 ? undefined : own, security.secureAddress?.port, refuse);
  const isGiven = clientPort !== undefined || own?.clientAddress !== undefined;
  const configured = isGiven
    ? { host: clientHost, port: clientPort }
    : { ...lastUsed, host: clientHost ?? lastUsed?.host };
  const clientAddress = clientAddressOf(own, configured, security.secureAddress);
  if (clientAddress === undefined) {
    throw refuse(SETTINGS.clientPort, "is not set, here or on this member's server.N line");
  }
  const isSet = (flag: string): boolean => /^true$/i.test(readFlags(env).find(({ key }) => key === flag)?.value ?? '');
  const config: ServerConfig = {
    ...rest,
    ...timingOf(values, refuse),
    file: file && resolve(file),
    membersVersion: version,
    myId,
    members: lines.map(({ id, peerAddresses, isVoter, published }) => ({ id, peerAddresses, isVoter, published })),
    dataDir,
    dataLogDir,
    security,
    openFileLimit: openFileLimit(),
    clientHost,
    clientAddress,
    usesIpv4Only: isSet('java.net.preferIPv4Stack'),
    prefersIpv6: isSet('java.net.preferIPv6Addresses'),
    // ZooKeeper always answers srvr, which zkServer.sh depends on. Read-only clients find a quorum by isro.
    fourLetterWords: [...new Set([...values.fourLetterWords, 'srvr', ...(values.readOnlyModeEnabled ? ['isro'] : [])])],
    snapshotAfterBytes: snapshotAfterKib * 1024,
    snapshotsRetained: Math.max(MIN_SNAPSHOTS_RETAINED, values.snapshotsRetained),
  };
  return { config, warnings };
}
