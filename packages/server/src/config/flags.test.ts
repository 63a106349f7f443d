import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { loadConfig } from './index.js';
import { requireShellFilesLoaded } from './shell-files.js';
import { readFlags } from './sources.js';

let folder;
beforeEach(() => void (folder = mkdtempSync(join(tmpdir(), 'rookery-flags-'))));
afterEach(() => rmSync(folder, { recursive: true }));

function write(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const configOf = (lines = []) => write('zoo.cfg', [`dataDir=${folder}`, 'clientPort=2181', ...lines].join('\n'));
const load = (env, lines?) => loadConfig(configOf(lines), env).config;
const valuesIn = (env) => Object.fromEntries(readFlags(env).map(({ key, value }) => [key, value]));

describe('variables', () => {
  test('each is read, and beats those before it', () => {
    const weakestFirst = `JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS KAFKA_HEAP_OPTS KAFKA_JVM_PERFORMANCE_OPTS KAFKA_GC_LOG_OPTS
      KAFKA_JMX_OPTS KAFKA_LOG4J_OPTS KAFKA_OPTS EXTRA_ARGS JAVA_OPTS SERVER_JVMFLAGS JVMFLAGS ZOOMAIN _JAVA_OPTIONS`;
    const env = {};
    for (const [index, name] of weakestFirst.split(/\s+/).entries()) {
      env[name] = `-Xmx1g -Dzookeeper.maxCnxns=${index + 1}`;
      expect(load(env).maxConnections, name).toBe(index + 1);
    }
  });

  test.each(['JAVA_TOOL_OPTIONS', 'JDK_JAVA_OPTIONS', '_JAVA_OPTIONS'])('%s takes quotes', (name) => {
    expect(valuesIn({ [name]: `"-Da=x y" -Db='it"s' -Dc=\\d""` })).toEqual({ a: 'x y', b: 'it"s', c: '\\d' });
    expect(() => valuesIn({ [name]: '-Da="x' })).toThrow(`${name}: a quote is not closed`);
  });

  test('argument files and options files are read as Java reads them', () => {
    const text = '# -Dno=1\r\n-Da="x #y" # -Dno=2\r\n"-Db=one\\\r\n    two\\t\\\\" -Dc=d\\e\n-Df="open\n-Dg=1';
    const expected = { a: 'x #y', b: 'onetwo\t\\', c: 'd\\e', f: 'open', g: '1' };
    for (const name of ['JDK_JAVA_OPTIONS', 'KAFKA_OPTS']) {
      expect(valuesIn({ [name]: `@${write('args', text)} @@literal` })).toEqual(expected);
    }
    expect(valuesIn({ JVMFLAGS: `-XX:VMOptionsFile=${write('options', "-Da='x y'\n")}` })).toEqual({ a: 'x y' });
    expect(() => valuesIn({ JDK_JAVA_OPTIONS: `@${folder}/absent` })).toThrow('absent: cannot be read');
  });

  test("a Kafka broker's or another program's flags do not stop a server that has no use for them", () => {
    const jaas = write('jaas', 'KafkaServer { a.Krb5LoginModule required; };\nClient { a.Krb5LoginModule required; };');
    const env = {
      KAFKA_OPTS: `-Djava.security.auth.login.config=${jaas} -Dzookeeper.sasl.client=true -Dzookeeper.client.secure=true
        -Dzookeeper.ssl.keyStore.location=/absent.jks -Dzookeeper.ssl.ocsp=true`,
      JAVA_OPTS: '"-Dapp.name=my app"',
    };
    expect(load(env).security).toMatchObject({ saslUsers: undefined, clientTls: undefined });
    expect(() => load(env, ['secureClientPort=2281'])).toThrow('ssl.ocsp asks for');
  });

  test.each([
    [{}, ['ssl.authProvider=custom'], 'ssl.authProvider asks for'],
    [{}, ['clientportaddress=127.0.0.1'], 'did you mean clientPortAddress?'],
    [{ ZOO_ENABLE_AUTH: 'yes' }, [], 'ZOO_ENABLE_AUTH: has no effect'],
    [{ ZOOKEEPER_SSL_QUORUM: 'true' }, ['sslQuorum=false'], 'set sslQuorum in zoo.cfg'],
    [{ ZOO_DATADIR_AUTOCREATE_DISABLE: '1' }, ['dataLogDir=absent'], 'absent does not exist'],
  ])('a protection is not dropped: %j %j', (env, lines, message) => expect(() => load(env, lines)).toThrow(message));
});

describe('a shell file beside zoo.cfg', () => {
  const FLAG = '-Dzookeeper.audit.enable=true';
  const JAAS = '-Djava.security.auth.login.config';
  const check = (text, env = {}, lines = []) => {
    write('java.env', text);
    return () => requireShellFilesLoaded(configOf(lines), env);
  };

  test.each([
    `export SERVER_JVMFLAGS="${FLAG}"`,
    `\uFEFFJVMFLAGS=${FLAG}\r\n`,
    `JVMFLAGS='${FLAG}' # it's needed`,
    `JVMFLAGS="-Xmx1g \\\r\n  ${FLAG}\\\r\n  -Dother=1"`,
    `# a comment does not continue \\\nJVMFLAGS+=" ${FLAG}"; export JVMFLAGS`,
    `echo "step #1"; [ $# = 0 ] && JVMFLAGS="$JVMFLAGS ${FLAG}";`,
    `JVMFLAGS="\${JVMFLAGS:-${FLAG}}"`,
    `JVMFLAGS="\${JVMFLAGS}${FLAG}"`,
    `flags=(${FLAG})`,
    `CLIENT_JVMFLAGS="-Xmx1g"\nSERVER_JVMFLAGS="${FLAG}"`,
    `CLIENT_JVMFLAGS="${FLAG}"\nSERVER_JVMFLAGS="$CLIENT_JVMFLAGS"`,
  ])('%j is refused until it is loaded', (text) => {
    expect(check(text)).toThrow(/java\.env:\d: -Dzookeeper\.audit\.enable did not reach.*set -a; \. '.*java\.env'/);
    expect(check(text, { JVMFLAGS: '-Dzookeeper.audit.enable=false' })).toThrow('has another value in JVMFLAGS');
    expect(check(text, { JVMFLAGS: FLAG })).not.toThrow();
    expect(check(text, {}, ['audit.enable=true'])).not.toThrow();
  });

  test.each([
    `  # JVMFLAGS="${FLAG}"`,
    `JVMFLAGS="-Xmx1g" # ${FLAG}`,
    'JVMFLAGS="-Dzookeeper.log.dir=/x -Dfile.encoding=UTF-8 -Dzookeeper.serverCnxnFactory=x"',
    `export CLIENT_JVMFLAGS="-Xmx1g \\\n ${JAAS}=/client.conf"`,
  ])('%j asks for nothing', (text) => expect(check(text)).not.toThrow());

  test.each(['$DIR/zk.conf', '"${DIR}"/zk.conf', '$(dirname "$0")/zk.conf', '`pwd`/zk.conf'])(
    'the value %s matches what a shell could make of it',
    (value) => {
      const text = `JVMFLAGS="${JAAS}=${value}"`;
      expect(check(text, { JVMFLAGS: `${JAAS}=/etc/zk.conf` })).not.toThrow();
      expect(check(text, { KAFKA_OPTS: `${JAAS}=/etc/broker.conf` })).toThrow('another value in KAFKA_OPTS');
    },
  );

  test('a refusal shows neither value', () => {
    const flag = '-Dzookeeper.ssl.keyStore.password=hunter';
    const attempt = check(`JVMFLAGS=${flag}2`, { JVMFLAGS: `${flag}3` });
    expect(attempt).toThrow('another value');
    expect(attempt).not.toThrow('hunter');
  });

  test.each(['java.env', 'zookeeper-env.sh', 'environment'])('%s is found through links and ZOOCFGDIR', (name) => {
    const config = configOf();
    const other = join(folder, 'other');
    mkdirSync(other);
    symlinkSync(config, join(other, 'zoo.cfg'));
    symlinkSync(folder, join(other, 'conf'));
    const file = write(name, `JAVA_OPTS="${FLAG}"`);
    for (const path of ['zoo.cfg', 'conf/zoo.cfg']) {
      expect(() => requireShellFilesLoaded(join(other, path), {})).toThrow(`${name}:1`);
    }
    rmSync(file);
    write(`other/${name}`, `JAVA_OPTS="${FLAG}"`);
    expect(() => requireShellFilesLoaded(config, {})).not.toThrow();
    expect(() => requireShellFilesLoaded(config, { ZOOCFGDIR: other })).toThrow(`${name}:1`);
  });
});
