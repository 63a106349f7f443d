import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { canMakeNamespaces, Ensemble, Namespace, spawnTethered, until } from '@rookery/harness';
import { expect, onTestFinished, test } from 'vitest';

const env = { ROOKERY_PEER_SECRET: 'a secret for this test alone' };

/** Members whose whole network is the loopback of one namespace. This process can only read their logs. */
async function isolated(options, hosts = '') {
  const namespace = await Namespace.create();
  const ensemble = await Ensemble.create({ env, wrapper: () => namespace.wrapper, ...options });
  onTestFinished(() => ensemble.stop().then(() => namespace.remove()));
  const replace = (path, text) => {
    const file = join(ensemble.folder, path.slice('/etc/'.length));
    writeFileSync(file, text);
    namespace.run(['mount', '--bind', file, path]);
    return file;
  };
  replace('/etc/resolv.conf', 'nameserver 127.0.0.1\noptions timeout:30 attempts:5\n');
  const hostsFile = replace('/etc/hosts', hosts);
  const isOpen = (host, port) => {
    const script = `net.connect(${port}, '${host}', () => process.exit(console.log('yes'))).on('error', () => {})`;
    return namespace.run([process.execPath, '-e', script]).trim() === 'yes';
  };
  return { namespace, ensemble, hostsFile, isOpen };
}

const ledCount = (member) => member.log().match(/"msg":"(leading|following)"/g)?.length ?? 0;

test.runIf(canMakeNamespaces())('absent members whose names never resolve keep no others from linking', async () => {
  const hosts = (third) => `127.0.0.1 localhost zk1.test zk2.test\n${third} zk3.test\n`;
  const { namespace, ensemble, hostsFile } = await isolated({ size: 5 }, hosts('127.0.0.3'));
  const [command, ...words] = namespace.wrapper;
  const silence = `dgram.createSocket('udp4').bind(53, '127.0.0.1', () => console.log())`;
  const nameServer = spawnTethered(command, [...words, process.execPath, '-e', silence], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void nameServer.kill());
  await new Promise((resolve) => nameServer.stdout.once('data', resolve));

  const present = ensemble.members.slice(0, 3);
  for (const member of present) {
    for (const { id } of ensemble.members) {
      member.settings[`server.${id}`] = String(member.settings[`server.${id}`]).replace('127.0.0.1', `zk${id}.test`);
    }
    writeFileSync(join(member.dataDir, 'initialize'), '');
    member.start();
  }
  await until('a leader', () => present.every(ledCount), 20_000);

  // Long enough for several calls to the absent members to have been given up.
  await new Promise((resolve) => setTimeout(resolve, 12_000));
  await present[2].kill();
  writeFileSync(hostsFile, hosts('127.0.0.4'));
  const before = ledCount(present[2]);
  present[2].start();
  await until('a leader again', () => ledCount(present[2]) > before, 20_000);
  expect(present.map(({ running }) => running)).toEqual([true, true, true]);
});

test.runIf(canMakeNamespaces()).each([
  { host: '0.0.0.0', flags: [], open: ['127.0.0.1', '::1'] },
  { host: '[::]', flags: [], open: ['127.0.0.1', '::1'] },
  { host: '0.0.0.0', flags: ['-Djava.net.preferIPv4Stack=true'], open: ['127.0.0.1'] },
  { host: 'localhost', flags: [], open: ['127.0.0.1'] },
  { host: 'localhost', flags: ['-Djava.net.preferIPv6Addresses=true'], open: ['::1'] },
])('$host with $flags is bound as Java binds it, on every port', async ({ host, flags, open }) => {
  const settings = {
    clientPort: 2181,
    clientPortAddress: host,
    'admin.enableServer': true,
    'admin.serverAddress': host,
    'server.1': `${host}:2888:3888`,
    reconfigEnabled: true,
  };
  const { ensemble, isOpen } = await isolated(
    { size: 1, settings, jvmFlags: flags },
    '::1 localhost\n127.0.0.1 localhost\n',
  );
  ensemble.member(1).start();
  await until('the start', () => ensemble.member(1).log().includes('"msg":"started"'));
  for (const port of [2181, 2888, 8080]) expect(['127.0.0.1', '::1'].filter((ip) => isOpen(ip, port))).toEqual(open);
});
