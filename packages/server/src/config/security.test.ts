import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterAll, describe, expect, test } from 'vitest';
import { requirePeerSecurity } from '../security/peer-policy.js';
import { readKeyStore } from '../security/stores.js';
import { loadConfig } from './index.js';

const folder = mkdtempSync(join(tmpdir(), 'rookery-security-'));
afterAll(() => rmSync(folder, { recursive: true }));

function write(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}
write('myid', '1');

const load = (lines, env = {}) => loadConfig(write('zoo.cfg', [`dataDir=${folder}`, ...lines].join('\n')), env).config;
const securityOf = (lines, env?) => load(['clientPort=2181', ...lines], env).security;
const stores = (prefix) => [`${prefix}.keyStore.location=k`, `${prefix}.trustStore.location=t`];
const TLS = ['secureClientPort=2281', ...stores('ssl')];

describe('peer security', () => {
  const SECRET = 'hunter2 hunter2 hunter2';
  const SSL_QUORUM = ['sslQuorum=true', ...stores('ssl.quorum')];
  const start = (host, lines, env?) => () =>
    requirePeerSecurity(load(['clientPort=2181', 'server.1=localhost:1:2', `server.2=${host}:3:4`, ...lines], env));

  test.each([
    ['127.0.0.2', []],
    ['[::1]', []],
    ['zk2', SSL_QUORUM],
    ['zk2', [`rookery.peerSecretFile=${write('secret', `\uFEFF${SECRET}\r\n`)}`], { ROOKERY_PEER_SECRET: SECRET }],
  ])('is enough for %s (%#)', (...given) => expect(start(...given)).not.toThrow());

  test.each([
    ['192.0.2.1', [], { ROOKERY_PEER_SECRET: '' }],
    ['127.0.0.1.example', []],
    ['localhost', ['quorumListenOnAllIPs=true']],
    ['zk2', [...SSL_QUORUM, 'portUnification=true']],
    ['zk2', [...SSL_QUORUM, 'ssl.quorum.clientAuth=want']],
  ])('is not enough for %s (%#)', (...given) => expect(start(...given)).toThrow('Make a secret'));

  test('a short secret is refused, as are two that differ', () => {
    expect(() => securityOf([], { ROOKERY_PEER_SECRET: 'short' })).toThrow('at least 16 characters');
    expect(() => securityOf([`rookery.peerSecretFile=${write('empty', '\n')}`])).toThrow('at least 16 characters');
    expect(() =>
      securityOf([`rookery.peerSecretFile=${write('other', 'x'.repeat(20))}`], { ROOKERY_PEER_SECRET: SECRET }),
    ).toThrow('a different peer secret');
  });

  test('printing the configuration shows neither it nor a store password', () => {
    const security = securityOf([...TLS, 'ssl.keyStore.password=hunter2'], { ROOKERY_PEER_SECRET: SECRET });
    expect(inspect(security, { depth: 9 }) + JSON.stringify(security)).not.toMatch('hunter2');
  });
});

describe('TLS', () => {
  test('the secure port can be the only one', () => {
    const { clientAddress, security } = load(TLS);
    expect(clientAddress).toBe(security.secureAddress);
  });

  test("Java's names of cipher suites are understood, and choose the versions", () => {
    const suites = 'TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256';
    expect(securityOf([...TLS, `ssl.ciphersuites=${suites}`]).clientTls).toMatchObject({
      ciphers: ['ECDHE-RSA-AES128-GCM-SHA256', 'ECDHE-ECDSA-CHACHA20-POLY1305'],
      versions: ['TLSv1.2'],
    });
  });

  test.each([
    [Buffer.from('feedfeed00000002', 'hex'), /JKS store.*keytool -importkeystore -srckeystore '.*store' .*PKCS12/],
    ['-----BEGIN CERTIFICATE-----\nAAAA', 'not a whole PEM or PKCS12 store'],
    ['', 'not a whole PEM or PKCS12 store'],
  ])('a store that cannot be used is refused with the cause (%#)', (content, message) => {
    const { clientTls } = securityOf([...TLS, `ssl.keyStore.location=${write('store', content)}`]);
    expect(() => readKeyStore(clientTls.keyStore)).toThrow(message);
  });
});

test.each([
  [['sslquorum=true'], 'did you mean sslQuorum?'],
  [['zookeeper.sessionRequireClientSASLAuth=true'], 'did you mean sessionRequireClientSASLAuth?'],
  [['sslQuorum=true'], 'ssl.quorum.keyStore.location is not set'],
  [['secureClientPort=2281', 'ssl.keyStore.location=k'], 'ssl.trustStore.location is not set'],
  [[...TLS, 'secureClientPort=2181'], 'client.portUnification'],
  [[...TLS, 'ssl.enabledProtocols=TLSv1.1'], 'must be TLSv1.2'],
  [['sessionRequireClientSASLAuth=true'], 'gives the server any user'],
  [['enforce.auth.enabled=true'], 'enforce.auth.schemes is not set'],
  [['authProvider.1=com.example.Provider'], 'authProvider.1 names a Java class'],
])('%j is refused', (lines, message) => expect(() => securityOf(lines)).toThrow(message));

describe('a JAAS file', () => {
  const usersOf = (text, flags = '') =>
    securityOf([], { JVMFLAGS: `-Djava.security.auth.login.config=${write('jaas', text)} ${flags}` }).saslUsers;

  test('is read as Java reads it', () => {
    const text =
      String.raw`// for the server
      Client { com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true; };
      Other { A optional user_other=other; };
      /* user_gone="x" */ Server{org.apache.zookeeper.server.auth.DigestLoginModule REQUIRED
        user_ann = "a;\"b\\ // c" user_zoë='é' "user_x y"=plain-1 user_flag="$` + '{word}";};';
    expect(Object.fromEntries(usersOf(`\uFEFF${text.replaceAll('\n', '\r\n')}`, '-Dword=w'))).toEqual({
      ann: 'a;"b\\ // c',
      zoë: 'é',
      'x y': 'plain-1',
      flag: 'w',
    });
    expect([...usersOf(text, '-Dzookeeper.sasl.serverconfig=Other').keys()]).toEqual(['other']);
  });

  test.each([
    ['Server {\ncom.sun.security.auth.module.Krb5LoginModule required; };', 'jaas:2: asks for Kerberos'],
    ['Server { A required\nuser_ann="hunter2"\n};', 'jaas:3: expected an option or ;'],
    ['Server { A required user_ann="hunter2"; }', 'jaas:1: expected ; after }'],
    ['Server { A required\nuser_ann="hunter2; };', 'jaas:2: has a stray character'],
    ['Server { A required user_ann=“hunter2”; };', 'jaas:1: has a stray character'],
    ['Server { A required user_ann="${hunter2}"; };', 'no -D flag defines'],
  ])('%j is refused, with no word of a password', (text, message) => {
    expect(() => usersOf(text)).toThrow(message);
    expect(() => usersOf(text)).not.toThrow('hunter2');
  });
});

test('a flag with no prefix, which ZooKeeper would ignore, weakens nothing', () => {
  const JVMFLAGS = '-Dssl.clientAuth=none -Dssl.hostnameVerification=false -Dclient.portUnification=true';
  expect(securityOf(TLS, { JVMFLAGS }).clientTls).toMatchObject({
    clientAuth: 'need',
    checksHosts: true,
    isUnified: false,
  });
  expect(securityOf(TLS, { JVMFLAGS: '-Dzookeeper.ssl.clientAuth=none' }).clientTls.clientAuth).toBe('none');
});
