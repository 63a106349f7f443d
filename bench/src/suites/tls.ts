import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { claimPorts, HOST, tempFolder } from '@rookery/harness';
import { APACHE_FASTEST, type Setup, withApacheFlags } from '../setups.js';
import { APACHE, type Suite } from '../suite.js';
import { mix, throughput } from './throughput.js';

const SIZE = 3;
/** Apache's default listener has no TLS. */
const APACHE_NETTY = '-Dzookeeper.serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory';
/** Both servers get the same protocol and cipher; TLS 1.2 is the default of Apache 3.8. */
const CIPHER = { maxVersion: 'TLSv1.2', ciphers: 'ECDHE-RSA-AES128-GCM-SHA256' } as const;
const CERTIFICATE = 'certificate.pem';

/** A PEM file with a new key and its self-signed certificate, which is also written beside it. */
function makeKeyStore(): string {
  const folder = tempFolder('bench-tls').path;
  const [certificate, keyStore] = [join(folder, CERTIFICATE), join(folder, 'keystore.pem')];
  const request = `req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=bench -addext subjectAltName=IP:${HOST}`;
  execFileSync('openssl', [...request.split(' '), '-keyout', keyStore, '-out', certificate], { stdio: 'pipe' });
  writeFileSync(keyStore, readFileSync(certificate), { flag: 'a' });
  return keyStore;
}

const SECURE: Setup = {
  warmed: true,
  async options(kind) {
    const keyStore = makeKeyStore();
    const firstPort = await claimPorts(SIZE);
    return {
      ...withApacheFlags(SIZE, [...APACHE_FASTEST, APACHE_NETTY])(kind),
      settings: (id) => ({
        secureClientPort: firstPort + id - 1,
        secureClientPortAddress: HOST,
        'ssl.keyStore.location': keyStore,
        'ssl.trustStore.location': join(dirname(keyStore), CERTIFICATE),
        'ssl.clientAuth': 'none',
      }),
    };
  },
  endpoint: ({ settings }) => ({
    host: HOST,
    port: Number(settings['secureClientPort']),
    tls: { ...CIPHER, ca: readFileSync(String(settings['ssl.trustStore.location'])) },
  }),
};

export const tls: Suite = {
  name: 'tls',
  peer: APACHE,
  scenarios: [
    throughput('write', 'Writes of 100 B over TLS, 30 connections x 32 in flight', mix(0), { setup: SECURE }),
    throughput('mixed', '90% reads over TLS', mix(90), { setup: SECURE }),
    throughput('read', 'Reads over TLS', mix(100), { setup: SECURE }),
  ],
};
