import { X509Certificate } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Authority, storeSettings } from '../../../../test/support/certificates.js';
import { folderForTest } from '../../../../test/support/ensemble.js';
import { loadConfig } from '../config/index.js';
import { StoreWatcher } from './store-watcher.js';

const files = vi.hoisted(() => ({ changed() {} }));
vi.mock('node:fs', async (original) => ({
  ...(await original()),
  watchFile: (_file, _options, listener) => (files.changed = listener),
}));

const DAY_MS = 86_400_000;
const HOSTS = ['zk1.example'];
const root = new Authority('root');
const other = new Authority('other');
const lapsed = new Authority('lapsed', root, { days: -1 });
const sound = root.issue('member', HOSTS);
const serialOf = ({ cert }) => new X509Certificate(cert).serialNumber;

/** A watcher of a member's peer stores, on a clock that the test moves. */
function watch(first, ownHosts?) {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const folder = folderForTest();
  const settings = { dataDir: folder, clientPort: 1, sslQuorum: true, ...storeSettings(folder, 'ssl.quorum', first) };
  const lines = Object.entries(settings).map((pair) => pair.join('='));
  writeFileSync(join(folder, 'zoo.cfg'), lines.join('\n'));
  const seen = { serial: '', log: '' };
  const say = (fields, message) => void (seen.log += `${message} ${fields.reason ?? ''}\n`);
  const watcher = new StoreWatcher({
    config: loadConfig(join(folder, 'zoo.cfg'), {}).config.security.peerTls,
    logger: { info: say, warn: say, error: say },
    ownHosts,
    install: ({ chain }) => (seen.serial = chain[0].serialNumber),
  });
  onTestFinished(() => watcher.stop());
  const replace = (next) => {
    storeSettings(folder, 'ssl.quorum', next);
    files.changed();
  };
  const passDays = (days) => {
    vi.setSystemTime(Date.now() + days * DAY_MS);
    vi.advanceTimersByTime(1000);
  };
  return { seen, replace, passDays };
}

const underLapsed = lapsed.issue('member', HOSTS);
const serverOnly = { extensions: [{ name: 'extKeyUsage', serverAuth: true }] };

test.each([
  ['an expired certificate', root.issue('member', HOSTS, -1), 'CN=member,O=Tests expired at'],
  ['an expired intermediate', { ...sound, cert: underLapsed.cert + lapsed.cert }, 'CN=lapsed,O=Tests expired at'],
  ['an expired authority', underLapsed, 'trustStore.pem: the certificate of CN=lapsed'],
  ['a certificate of an unknown authority', { ...other.issue('member', HOSTS), ca: root.cert }, 'does not trust'],
  ['a trust store without our authority', { ...sound, ca: other.cert }, 'does not trust'],
  ['an empty trust store', { ...sound, ca: '' }, 'not a whole PEM'],
  ["another host's certificate", root.issue('member', ['zk2.example']), 'does not name zk1.example'],
  ['a certificate for servers alone', root.issue('member', HOSTS, 90, serverOnly), 'not for TLS clients'],
])('%s is not loaded, and a sound one then is', (_, next, reason) => {
  const { seen, replace } = watch(sound);
  expect(seen.log).toBe('');
  replace(next);
  expect(seen).toEqual({ serial: serialOf(sound), log: expect.stringContaining(reason) });
  expect(seen.log).toMatch(/^kept the old/);
  const renewed = other.issue('member', HOSTS);
  replace(renewed);
  expect(seen.serial).toBe(serialOf(renewed));
});

test('a certificate that is not yet valid is taken when its time comes', () => {
  const { seen, replace, passDays } = watch(sound);
  const early = root.issue('member', HOSTS, 60, { fromDays: 2 });
  replace(early);
  passDays(1);
  expect(seen).toEqual({ serial: serialOf(sound), log: expect.stringContaining('is not valid until') });
  passDays(1);
  expect(seen.serial).toBe(serialOf(early));
});

test("a member that pins only the others' certificates can renew its own", () => {
  const { seen, replace } = watch({ ...sound, ca: other.cert });
  const renewed = { ...root.issue('member', HOSTS), ca: other.cert };
  replace(renewed);
  expect(seen.serial).toBe(serialOf(renewed));
});

test("the member's line, where it is known, says which host a certificate must name", () => {
  const { seen, replace } = watch(root.issue('member', ['wrong.example']), () => HOSTS);
  expect(seen.log).toContain('does not name zk1.example');
  replace(sound);
  expect(seen.serial).toBe(serialOf(sound));
});

test('an expiry is announced daily for two weeks, when it comes, and at a start', () => {
  const brief = root.issue('member', HOSTS, 20);
  const { seen, passDays } = watch(brief);
  passDays(5);
  expect(seen.log).toBe('');
  for (const days of [2, 0.5, 0.6]) passDays(days);
  expect(seen.log.match(/expires soon/g)).toHaveLength(2);
  passDays(12);
  expect(seen.log).toContain('has expired');
  expect(watch(root.issue('member', HOSTS, -1)).seen.log).toMatch(/keyStore\.pem: the certificate of .* expired at/);
});
