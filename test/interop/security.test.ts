import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '@rookery/client';
import { claimPorts, debianJars, tempFolder, ZOOKEEPER_CLASS_PATH } from '@rookery/harness';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ensembleForTest } from '../support/ensemble.js';
import { Program } from '../support/program.js';
import { direct, killAll, SERVER } from './stage.js';

const QUIET_AND_QUICK = ['-XX:TieredStopAtLevel=1', '-Dorg.slf4j.simpleLogger.defaultLogLevel=error'];
const NETTY = [
  'buffer',
  'codec',
  'common',
  'handler',
  'resolver',
  'transport',
  'transport-native-epoll',
  'transport-native-unix-common',
];
const folder = tempFolder();
const at = (name: string) => join(folder.path, name);
const classPath = [ZOOKEEPER_CLASS_PATH, debianJars(...NETTY.map((name) => `netty-${name}`)), folder.path].join(':');
const java = (...words: string[]) => new Program('java', [...QUIET_AND_QUICK, '-cp', classPath, ...words]);
const tool = (command: string, words: string, ...more: string[]) =>
  execFileSync(command, [...words.split(' '), ...more], { cwd: folder.path, stdio: 'pipe' });

beforeAll(() => {
  const sources = ['Script', 'SecureClient'].map((name) => join(import.meta.dirname, `programs/${name}.java`));
  tool('javac', '-d . -cp', classPath, ...sources);
});
afterAll(() => folder.remove());

/** Makes NAME.p12, signed by the authority. */
function issue(name: string, algorithm: string, subject: string) {
  const signed = '-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false';
  tool(
    'openssl',
    `req -x509 -utf8 -nodes -newkey ${algorithm} -keyout ${name}.key -out ${name}.pem ${signed} -subj`,
    subject,
  );
  tool(
    'openssl',
    `pkcs12 -export -name own -inkey ${name}.key -in ${name}.pem -certfile ca.pem -out ${name}.p12 -passout pass:storeword`,
  );
  return at(`${name}.p12`);
}

// Only Rookery is run here, since the harness gives Apache no Netty.
test.runIf(SERVER === 'rookery')(
  "Apache's Java client works over mutual TLS, with PKCS12 stores from keytool and openssl",
  async () => {
    const EC = 'ec -pkeyopt ec_paramgen_curve:P-256';
    tool('openssl', 'req -x509 -nodes -newkey rsa:2048 -keyout ca.key -out ca.pem -subj /CN=authority');
    tool('keytool', '-importcert -noprompt -file ca.pem -keystore trust.p12 -storepass storeword');
    tool(
      'keytool',
      '-importkeystore -srcstorepass storeword -deststorepass storeword -destkeystore peer.p12 -srckeystore',
      issue('rsa', 'rsa:2048', '/CN=peer'),
    );
    const stores = (prefix: string, keyStore: string) => ({
      [`${prefix}.keyStore.location`]: keyStore,
      [`${prefix}.keyStore.password`]: 'storeword',
      [`${prefix}.trustStore.location`]: at('trust.p12'),
      [`${prefix}.trustStore.password`]: 'storeword',
    });
    const settings = {
      sslQuorum: true,
      ...stores('ssl', issue('server', EC, '/CN=server')),
      ...stores('ssl.quorum', at('peer.p12')),
    };
    const port = await claimPorts(3);
    const ensemble = await ensembleForTest({
      settings: (id) => ({ ...settings, secureClientPort: port + id - 1, secureClientPortAddress: '127.0.0.1' }),
    });
    const hosts = [0, 1, 2].map((i) => `127.0.0.1:${port + i}`).join(',');
    const awkward = '/DC=example/C=NZ/O=Zoë, "Ann" & Co; a=b #1/OU=x+UID=y/CN= ann /emailAddress=ann@example.com';
    const program = java(
      'SecureClient',
      hosts,
      'tls',
      at('trust.p12'),
      issue('ann', EC, awkward),
      issue('bob', EC, '/CN=bob'),
    );
    expect(await direct(program, ensemble)).toEqual(['identity', 'another identity', 'all killed']);
  },
);

test("Apache's Java client authenticates by SASL, and is not served without it", async () => {
  const section = (name: string, options: string) =>
    `${name} { org.apache.zookeeper.server.auth.DigestLoginModule required ${options}; };\n`;
  writeFileSync(
    at('jaas.conf'),
    section('Server', 'user_ann="pässword" user_bob="слово"') +
      section('Ann', 'username="ann" password="pässword"') +
      section('Bob', 'username="bob" password="слово"') +
      section('Wrong', 'username="ann" password="password"'),
  );
  const jaas = `-Djava.security.auth.login.config=${at('jaas.conf')}`;
  const ensemble = await ensembleForTest({
    kind: SERVER,
    jvmFlags: [jaas],
    settings: {
      'authProvider.1': 'org.apache.zookeeper.server.auth.SASLAuthenticationProvider',
      sessionRequireClientSASLAuth: true,
    },
  });
  expect(await direct(java(jaas, 'SecureClient', ensemble.connectString, 'sasl'), ensemble)).toEqual([
    'identity',
    'another identity',
    'all killed',
    'wrong password',
    'no SASL',
  ]);
});

test("our client's SASL satisfies Apache ZooKeeper", async () => {
  writeFileSync(
    at('server.conf'),
    'Server { org.apache.zookeeper.server.auth.DigestLoginModule required "user_zoë"="pässword"; };',
  );
  const { connectString } = await ensembleForTest({
    kind: 'apache',
    size: 1,
    jvmFlags: [`-Djava.security.auth.login.config=${at('server.conf')}`],
    settings: { 'authProvider.1': 'org.apache.zookeeper.server.auth.SASLAuthenticationProvider' },
  });
  const logIn = (password: string) => connect(connectString, { sasl: { username: 'zoë', password } });
  const zk = await logIn('pässword');
  expect(await zk.whoAmI().finally(() => zk.close())).toContainEqual({ scheme: 'sasl', id: 'zoë' });
  await expect(logIn('password')).rejects.toMatchObject({ code: 'AUTH_FAILED' });
});

test("zkCli's setquota, listquota and delquota work, and a hard limit outlasts a restart", async () => {
  const ensemble = await ensembleForTest({ kind: SERVER, settings: { enforceQuota: true } });
  const open = async () => {
    const cli = java('org.apache.zookeeper.ZooKeeperMain', '-server', ensemble.connectString);
    await cli.sees(/state:SyncConnected/);
    return cli;
  };
  let cli = await open();
  await cli.answers('create /q abc', /Created \/q\n/);
  await cli.answers('create /q/a de', /Created \/q\/a\n/);
  cli.type('setquota -N 3 /q');
  cli.type('setquota -B 8 /q');
  await cli.answers('listquota /q', /count=-1,bytes=-1=;byteHardLimit=8;countHardLimit=3\n.*count=2,bytes=5\b/);
  await cli.answers('setquota -n 1 /q/a', /has a parent \/q which has a quota/);
  await cli.answers('create /q/b 1234', /Quota has exceeded : \/q\/b\n/);
  await cli.answers('create /q/b 123', /Created \/q\/b\n/);

  cli.child.kill();
  await killAll(ensemble);
  cli = await open();
  await cli.answers('listquota /q', /count=3,bytes=8\b/);
  await cli.answers('create /q/c', /Quota has exceeded : \/q\/c\n/);
  cli.type('delquota -N /q');
  await cli.answers('create /q/c', /Created \/q\/c\n/);
  await cli.answers('set /q/c x', /Quota has exceeded : \/q\/c\n/);
  cli.type('delquota /q');
  await cli.answers('listquota /q', /quota for \/q does not exist/);
  await cli.answers('create /q/d plenty', /Created \/q\/d\n/);
});
