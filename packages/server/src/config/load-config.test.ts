import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { ConfigError, loadConfig } from './index.js';
import { CLIENT_TLS_SETTINGS, SECURITY_SETTINGS } from './security-settings.js';
import { SETTINGS } from './settings.js';
import { UNSUPPORTED } from './unsupported.js';

let folder;
let file;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'rookery-config-'));
  file = join(folder, 'zoo.cfg');
  writeFileSync(join(folder, 'myid'), '1\n');
});
afterEach(() => rmSync(folder, { recursive: true }));

function loadText(text, env = {}) {
  writeFileSync(file, text);
  return loadConfig(file, env);
}

/** `lines` start at line 3. */
const load = (lines, env) => loadText([`dataDir=${folder}`, 'clientPort=2181', ...lines].join('\n'), env);

function refusalOf(attempt) {
  try {
    attempt();
  } catch (error) {
    expect(error).toBeInstanceOf(ConfigError);
    return error.message.replaceAll(`${folder}/`, '');
  }
  return 'no refusal';
}

const PEERS = ['server.2=b:2888:3888', 'server.3=c:2888:3888'];
const ENSEMBLE = ['server.1=a:2888:3888', ...PEERS];

test('with no file it is a standalone server on loopback, with every default', () => {
  expect(loadConfig(undefined, {})).toStrictEqual({
    warnings: [],
    config: {
      file: undefined,
      dynamicConfigFile: undefined,
      membersVersion: 0,
      clientHost: '127.0.0.1',
      usesIpv4Only: false,
      trustsEmptySnapshot: false,
      prefersIpv6: false,
      openFileLimit: expect.any(Number),
      myId: 0,
      members: [],
      reconfigEnabled: false,
      standaloneEnabled: true,
      readOnlyModeEnabled: false,
      dataDir: resolve('.rookery/standalone'),
      dataLogDir: resolve('.rookery/standalone'),
      clientAddress: { host: '127.0.0.1', port: 2181 },
      clientPortListenBacklog: 1024,
      quorumListenOnAllIps: false,
      tickTimeMs: 2000,
      initLimit: 10,
      syncLimit: 5,
      minSessionTimeoutMs: 4000,
      maxSessionTimeoutMs: 40_000,
      heartbeatMs: 50,
      electionTimeoutMs: 800,
      maxConnectionsPerAddress: 60,
      maxConnections: 0,
      maxFrameBytes: 0xfffff,
      handshakeTimeoutMs: 10_000,
      ttlNodesEnabled: true,
      containerCheckIntervalMs: 1000,
      containerMaxNeverUsedMs: 0,
      security: expect.objectContaining({ peerSecrets: undefined }),
      skipAcl: false,
      superDigest: undefined,
      digestAlgorithm: 'sha1',
      fourLetterWords: ['srvr'],
      adminEnabled: true,
      adminHost: '127.0.0.1',
      adminPort: undefined,
      snapshotAfterBytes: 64 * 2 ** 20,
      snapshotsRetained: 3,
      historyRetainedBytes: 512 * 2 ** 20,
      logLevel: 'info',
    },
  });
});

describe('a file as people save it', () => {
  const clean = () => [`dataDir=${folder}`, 'clientPort=2181', 'tickTime=500', ...ENSEMBLE, ''].join('\n');

  test.each([
    ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
    ['CR', (text) => text.replaceAll('\n', '\r')],
    ['a BOM', (text) => `\uFEFF${text}`],
    ['stray spaces', (text) => text.replace(/^(.+?)=(.*)$/gm, ' \t$1 = $2 \t')],
    ['no-break spaces', (text) => text.replace(/^(.+?)=(.*)$/gm, '$1\u00a0=\u00a0$2\u00a0\n\u00a0')],
    ['spaces inside a server line', (text) => text.replaceAll(':', ' : ')],
    ['colons as separators', (text) => text.replaceAll('=', ': ')],
    ['colons escaped by Java', (text) => text.replaceAll(':', '\\:')],
    ['continued lines', (text) => text.replaceAll('=', '=\\\r\n    ')],
    ['Latin-1 comments', (text) => Buffer.concat([Buffer.from('# é\n! è\n', 'latin1'), Buffer.from(text)])],
    ['repeated lines', (text) => text + text],
  ])('%s makes no difference', (_, change) => {
    expect(loadText(change(clean()))).toEqual(loadText(clean()));
  });

  test('what cannot be read is refused with its cause', () => {
    expect(refusalOf(() => loadText(Buffer.from(clean(), 'utf16le')))).toMatch('zoo.cfg: is UTF-16');
    expect(refusalOf(() => loadText('#'.repeat(2 ** 20 + 1)))).toMatch('larger than 1 MiB');
    expect(refusalOf(() => loadConfig(join(folder, 'other.cfg'), {}))).toBe('other.cfg: cannot be read (ENOENT)');
    expect(refusalOf(() => loadText('clientPort=2181'))).toBe('zoo.cfg: dataDir is not set');
    expect(refusalOf(() => loadText('DataDir=x'))).toMatch('case-sensitive, and zoo.cfg:1 says DataDir');
    expect(refusalOf(() => loadText('dataDir=x'))).toMatch('zoo.cfg: clientPort is not set');
  });
});

test.each([
  ['tickTime=100', { minSessionTimeoutMs: 200, maxSessionTimeoutMs: 2000, heartbeatMs: 12 }],
  ['minSessionTimeout=-1', { minSessionTimeoutMs: 6000 }],
  ['clientPortAddress=[::1]', { clientAddress: { host: '::1', port: 2181 } }],
  ['clientPortAddress=0.0.0.0', { clientAddress: { host: undefined, port: 2181 } }],
  ['dataLogDir=some where/é', { dataLogDir: resolve('some where/é') }],
  ['jute.maxbuffer=0x400000', { maxFrameBytes: 4 * 2 ** 20 }],
  ['4lw.commands.whitelist=stat, ruok,', { fourLetterWords: ['stat', 'ruok', 'srvr'] }],
  ['autopurge.snapRetainCount=1', { snapshotsRetained: 3 }],
  ['snapSizeLimitInKb=2', { snapshotAfterBytes: 2048 }],
  ['extendedTypesEnabled=FALSE', { ttlNodesEnabled: false }],
  ['skipACL=yes', { skipAcl: true }],
  ['DigestAuthenticationProvider.digestAlg=SHA-512/256', { digestAlgorithm: 'sha512-256' }],
  ['DigestAuthenticationProvider.digestAlg=SHA3-256', { digestAlgorithm: 'sha3-256' }],
])('%s is understood', (line, expected) => {
  expect(load([line])).toMatchObject({ config: expected, warnings: [] });
});

test.each([
  ['tickTime=2s', 'zoo.cfg:3: tickTime must be a whole number from 1 to'],
  ['tickTime=', 'zoo.cfg:3: tickTime must be'],
  ['tickTime=2000 # ms', 'a comment needs a line of its own'],
  ['dataLogDir=/log # fast disk', 'a comment needs a line of its own'],
  ['dataLogDir="/log"', 'dataLogDir must be a path'],
  ['dataLogDir=C:\\temp', 'dataLogDir must be a path'],
  ['clientPort=65536', 'zoo.cfg:3: clientPort must be'],
  ['skipACL=true', 'skipACL must be yes or no'],
  ['maxSessionTimeout=1000', 'minSessionTimeout comes to 6000 ms, above maxSessionTimeout'],
  ['rookery.heartbeatMs=500', 'rookery.electionTimeoutMs must be at least two heartbeats'],
  ['rookery.heartbeatMs=100\ntickTime=100', 'rookery.heartbeatMs must be at most an eighth'],
  ['DigestAuthenticationProvider.digestAlg=crc', 'digestAlg must be a hash'],
  ['datadir.autocreate=false\ndataLogDir=absent', 'absent does not exist'],
  ['ssl\u200bQuorum=true', 'zoo.cfg:3: the key holds an invisible'],
])('%j is refused', (line, message) => {
  expect(refusalOf(() => load([line]))).toMatch(message);
});

describe('server lines', () => {
  test.each([
    ['a:1:2', [['a', 1]], 'a:1:2:participant', undefined],
    ['0.0.0.0:1:2:PARTICIPANT;', [['0.0.0.0', 1]], '0.0.0.0:1:2:participant', undefined],
    ['a:1:2;2181', [['a', 1]], 'a:1:2:participant;0.0.0.0:2181', undefined],
    ['a:1:2:participant;10.0.0.1:2181', [['a', 1]], 'a:1:2:participant;10.0.0.1:2181', '10.0.0.1'],
    ['[fe80::1%eth0]:1:2;[::1]:2181', [['fe80::1%eth0', 1]], '[fe80::1%eth0]:1:2:participant;[::1]:2181', '::1'],
    ['z:1:2|[::2]:3:4', Object.entries({ z: 1, '::2': 3 }), '[::2]:3:4|z:1:2:participant', undefined],
  ])('%s', (value, addresses, published, clientHost) => {
    const { config } = load([...PEERS, `server.1=${value}`]);
    const peerAddresses = addresses.map(([host, port]) => ({ host, port }));
    expect(config.members.map(({ id }) => id)).toEqual([1, 2, 3]);
    expect(config.members[0]).toEqual({ id: 1, peerAddresses, isVoter: true, published });
    expect(config).toMatchObject({ myId: 1, clientAddress: { host: clientHost, port: 2181 } });
  });

  test.each([
    ['server.4=d:2888', 'zoo.cfg:6: server.4 must be host:port:port'],
    ['server.4=::1:2888:3888', 'IPv6 address in brackets'],
    ['server.4=d:2888:3888;x', 'server.4 must be'],
    ['server.4=d:2888:99999', 'server.4 must be'],
    ['server.4=[::]:2888:3888', 'server.4 has a wildcard address'],
    ['server.4=C:2888:3889', 'server.4 has the same address as zoo.cfg:5'],
    ['server.03=d:2888:3888', 'has the same id as zoo.cfg:5'],
    ['server.256=d:2888:3888', 'server.256 must end in a whole number from 0 to 255'],
    ['server.1=a:2888:3888;2182', 'zoo.cfg:2: clientPort disagrees with zoo.cfg:6'],
    ['server.1=a:2888:3888;a:2181\nclientPortAddress=b', 'clientPortAddress disagrees'],
    ['dynamicConfigFile=x', 'server.1 belongs in the dynamicConfigFile'],
  ])('%j is refused', (line, message) => {
    expect(refusalOf(() => load([...ENSEMBLE, line]))).toMatch(message);
  });

  test('a dynamicConfigFile gives the members and the client port', () => {
    const dynamic = join(folder, 'zoo.cfg.dynamic.100000000');
    const loadWith = (lines) => {
      writeFileSync(dynamic, lines.join('\n'));
      return loadText(`dataDir=${folder}\ndynamicConfigFile=${dynamic}`).config;
    };
    const config = loadWith(['server.1=a:2888:3888:participant;0.0.0.0:2190', ...PEERS]);
    expect([config.members.length, config.clientAddress.port]).toEqual([3, 2190]);
    expect(refusalOf(() => loadWith([...ENSEMBLE, 'group.1=1:2:3']))).toMatch('a hierarchical quorum');
    expect(refusalOf(() => loadWith([]))).toMatch('has no server.N line');
  });

  test('myid is read as people write it, and needed only among several servers', () => {
    const withMyId = (text, lines = ENSEMBLE) => {
      writeFileSync(join(folder, 'myid'), text);
      return load(lines).config.myId;
    };
    expect(withMyId('\uFEFF 2 \r\n\r\n')).toBe(2);
    expect(withMyId('replace this text', [])).toBe(0);
    for (const text of ['', 'one', '1\n2\n']) expect(refusalOf(() => withMyId(text))).toMatch('myid: must hold only');
    expect(refusalOf(() => withMyId('4'))).toBe('myid: says 4, and there is no server.4 line');
    rmSync(join(folder, 'myid'));
    expect(refusalOf(() => load(ENSEMBLE))).toMatch('myid: is missing');
    expect(load(['server.7=a:2888:3888']).config.myId).toBe(7);
  });
});

describe('JVM flags', () => {
  test('the file beats JVMFLAGS, which beats SERVER_JVMFLAGS, but a flag with no prefix beats the file', () => {
    const env = {
      SERVER_JVMFLAGS: '-Xmx1g -Dzookeeper.maxCnxns=1 -Dzookeeper.4lw.commands.whitelist=* -Djute.maxbuffer=4096',
      JVMFLAGS: '\n -Dzookeeper.maxCnxns=2\t-Dzookeeper.extendedTypesEnabled=true -Dlog4j.x=y -Drookery.logLevel=warn',
    };
    expect(load(['extendedTypesEnabled=false', 'jute.maxbuffer=2048'], env)).toMatchObject({
      config: {
        maxConnections: 2,
        fourLetterWords: ['*', 'srvr'],
        ttlNodesEnabled: false,
        maxFrameBytes: 4096,
        logLevel: 'warn',
      },
      warnings: [],
    });
  });

  test('characters that a shell would act on are plain text', () => {
    const JVMFLAGS = '-Dx=#;$y -Dzookeeper.DigestAuthenticationProvider.superDigest=$uper:a+/b=';
    expect(load([], { JVMFLAGS }).config.superDigest).toBe('$uper:a+/b=');
  });

  test.each([
    ['-Djute.maxbuffer=4m', 'JVMFLAGS: jute.maxbuffer must be'],
    ['-Djava.security.auth.login.config=/jaas.conf', '/jaas.conf: cannot be read'],
    ['"-Dzookeeper.audit.enable=true"', 'inside quotes'],
  ])('%s is refused', (JVMFLAGS, message) => {
    expect(refusalOf(() => load([], { JVMFLAGS }))).toMatch(message);
  });
});

describe('keys that are not settings', () => {
  test.each(UNSUPPORTED)('asking for $feature is refused, and declining it is not', ({ feature, keys, off }) => {
    for (const key of keys.map((listed) => listed.replace('*', '1'))) {
      for (const spelling of [key, key.toUpperCase(), `zookeeper.${key}`]) {
        expect(refusalOf(() => load([`${spelling}=on`]))).toMatch(`zoo.cfg:3: ${spelling} asks for ${feature}`);
      }
      expect(refusalOf(() => load([], { JVMFLAGS: `-Dzookeeper.${key}=on` }))).toMatch(`asks for ${feature}`);
      expect(load([`${key}=${off ?? 'false'}`]).warnings).toEqual([]);
    }
  });

  test('any other gets one warning', () => {
    const lines = ['preAllocSize=1', 'datalogdir=/log', 'zookeeper.skipACL=yes', 'tickTime=1', 'tickTime=2000'];
    const { config, warnings } = load(lines, { JVMFLAGS: '-Dzookeeper.preAllocSize=2' });
    expect(config).toMatchObject({ skipAcl: false, tickTimeMs: 2000 });
    expect(warnings).toEqual([
      `${file}:7: tickTime overrides ${file}:6`,
      `${file}:3: preAllocSize is ignored: it means nothing to Rookery`,
      `${file}:4: datalogdir is ignored: did you mean dataLogDir?`,
      `${file}:5: zookeeper.skipACL is ignored: did you mean skipACL?`,
    ]);
  });

  test('X4: no message repeats a secret', () => {
    const messages = [
      ...load(['ssl.other.password=hunter2', 'hunter2', 'hunter2!=x']).warnings,
      refusalOf(() => load(['DigestAuthenticationProvider.superDigest=hunter2'])),
      refusalOf(() => load(['tickTime=2000\\', 'ssl.keyStore.password=hunter2'])),
    ];
    expect(messages).toHaveLength(5);
    expect(messages.join()).not.toMatch(/hunter2|no refusal/);
  });
});

describe('the manual', () => {
  /** The cells of the table under a heading. */
  function rowsUnder(heading) {
    const manual = readFileSync(new URL('../../../../docs/configuration.md', import.meta.url), 'utf8');
    const section = manual.split(/^## /m).find((text) => text.startsWith(`${heading}\n`));
    const rows = section.split('\n').filter((line) => line.startsWith('|'));
    return rows.slice(2).map((row) => row.split(/\s*\|\s*/).slice(1, -1));
  }

  test.each([
    ['Settings', SETTINGS],
    ['Security settings', SECURITY_SETTINGS],
    ['TLS settings', CLIENT_TLS_SETTINGS],
  ])('%s lists every key with its type and default', (heading, table) => {
    const rows = rowsUnder(heading);
    const settings = Object.values(table);
    expect(rows.map(([key, type]) => [key, type.replace('\\', '')])).toEqual(
      settings.map(({ key, type }) => [`\`${key}\``, type.expected]),
    );
    // A default in code font is a literal, and one in words follows from other settings.
    const literals = rows.map(([, , fallback]) => /^`([^`]*)`$/.exec(fallback)?.[1]);
    expect(settings.map(({ type }, i) => literals[i] && type.parse(literals[i]))).toEqual(
      settings.map(({ fallback }) => fallback),
    );
  });

  test('lists every refused key', () => {
    expect(rowsUnder('Refused keys').map((cells) => cells.slice(0, 2))).toEqual(
      UNSUPPORTED.map(({ feature, keys }) => [feature, keys.map((key) => `\`${key}\``).join(', ')]),
    );
  });
});
