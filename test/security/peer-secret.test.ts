import { createSecretKey, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import * as tls from 'node:tls';
import { until } from '@rookery/harness';
import { describe, expect, onTestFinished, test } from 'vitest';
import { preSharedKey } from '../../packages/server/src/security/peer-psk.js';
import { Authority, storeSettings } from '../support/certificates.js';
import { folderForTest } from '../support/ensemble.js';
import { listenForTest, peerForTest } from '../support/peers.js';

const [A, B, C] = ['a', 'b', 'c'].map((name) => `secret ${name}, of a decent length`);
const LINKED = 'linked to a member';
const WRONG = 'it does not have the same peer secret as this member';
const hosts = { 2: '127.0.0.1' };
const identity = new Authority('ours').issue('member', ['127.0.0.1']);
const sslQuorum = () => ({ sslQuorum: true, ...storeSettings(folderForTest(), 'ssl.quorum', identity) });

async function meet(callerSecret, calledSecret, settings = () => ({})) {
  const one = await peerForTest(1, { hosts, secret: calledSecret, settings: settings() });
  const two = await peerForTest(2, { calls: { 1: one.port }, secret: callerSecret, settings: settings() });
  return { one, two };
}

function secretFile(text: string) {
  const file = join(folderForTest(), 'secret');
  writeFileSync(file, text);
  return { file, settings: { 'rookery.peerSecretFile': file } };
}

describe.each([
  ['alone', () => ({})],
  ['with sslQuorum', sslQuorum],
])('a peer secret %s', (_, settings) => {
  test.each([
    [A, B, WRONG, WRONG],
    [A, undefined, 'it has no peer secret, and this member has one', 'it has a peer secret, and this member has none'],
    [undefined, A, 'it has a peer secret, and this member has none', 'it has no peer secret, and this member has one'],
  ])('%s calling %s is refused, and both ends log why', async (caller, called, callerLogs, calledLogs) => {
    const { one, two } = await meet(caller, called, settings);
    expect(await two.verdict()).toBe(`cannot reach member 1: ${callerLogs}`);
    expect(await one.verdict()).toBe(`refused a peer: ${calledLogs}`);
  });

  test('two members need share only one secret, and large messages pass', async () => {
    const { one, two } = await meet(`${A}\n${B}`, `${C}\n${B}`, settings);
    await until('a link', () => two.mesh.isLinkedTo(1));
    const chunks = [1 << 20, 10, 3 << 20].map((length) => randomBytes(length));
    for (const chunk of chunks) {
      two.mesh.send(1, { type: 'snapshotChunk', epoch: 1, transfer: 1, zxid: 1, index: 0, chunk });
      two.mesh.flush();
    }
    await until('the messages', () => one.received.length === chunks.length);
    expect(one.received.map(({ chunk }, at) => chunk.equals(chunks[at]))).toEqual([true, true, true]);
  });

  test.each(['caller', 'called'])('a secret that the %s member withdraws ends the open link for good', async (who) => {
    const { file, settings: fromFile } = secretFile(`${A}\n${B}\n`);
    const withdraws = { settings: { ...settings(), ...fromFile } };
    const keeps = { settings: settings(), secret: A };
    const one = await peerForTest(1, { hosts, ...(who === 'called' ? withdraws : keeps) });
    const two = await peerForTest(2, { calls: { 1: one.port }, ...(who === 'caller' ? withdraws : keeps) });
    expect(await two.verdict()).toBe(LINKED);
    writeFileSync(file, B);
    await until('a refusal', () => one.logged.includes(`refused a peer: ${WRONG}`));
    expect((who === 'caller' ? two : one).logged).toContainEqual(expect.stringMatching(/^lost the link.*withdrawn/));
    expect([one.mesh.isLinkedTo(2), two.mesh.isLinkedTo(1)]).toEqual([false, false]);
  });
});

test('a preface that comes in pieces is waited for', async () => {
  const one = await peerForTest(1, { hosts, secret: A });
  const socket = connect(one.port, '127.0.0.1').setNoDelay(true);
  onTestFinished(() => void socket.destroy());
  socket.write('ROO');
  await peerForTest(2, { calls: { 1: one.port }, secret: A });
  expect(await one.verdict()).toBe(LINKED);
  socket.write('KERYS');
  expect(String(await once(socket, 'data'))).toBe('ROOKERYS');
});

test.each([
  ['alone', () => ({})],
  ['with sslQuorum', sslQuorum],
])('a connection that breaks at any point of the handshake is made again (%s)', async (_, settings) => {
  const one = await peerForTest(1, { hosts, secret: A, settings: settings() });
  let calls = 0;
  // Each call gets one chunk further than the last but one, and is then reset or closed.
  const relay = await listenForTest((near) => {
    const far = connect(one.port, '127.0.0.1').on('error', () => {});
    const cut = calls % 2 === 0 ? 'resetAndDestroy' : 'destroy';
    let chunksLeft = calls++ >> 1;
    const pass = (from, to) =>
      from
        .on('data', (chunk) => (chunksLeft-- > 0 ? to.write(chunk) : [near, far].forEach((socket) => socket[cut]())))
        .on('close', () => to.destroy());
    pass(near, far);
    pass(far, near);
  });
  const two = await peerForTest(2, { calls: { 1: relay }, secret: A, settings: settings() });
  await until('a link', () => two.logged.includes(LINKED));
  expect(calls).toBeGreaterThan(8);
});

test('an emptied secret file is reported, and the old secret is kept', async () => {
  const { file, settings } = secretFile(A);
  const one = await peerForTest(1, { hosts, settings });
  writeFileSync(file, '');
  await until('an error', () => one.logged.some((line) => line.startsWith('kept the old peer secrets')));
  await peerForTest(2, { calls: { 1: one.port }, secret: A });
  expect(await one.verdict()).toBe(LINKED);
});

test.each([
  ['a BOM and CRLF', `\uFEFF${A}\r\n`, A],
  ['openssl rand -base64 64', `${'x'.repeat(64)}\r\n${'y'.repeat(22)}==\r\n`, `${'x'.repeat(64)}\n${'y'.repeat(22)}==`],
  ['openssl rand -base64 50', `${'x'.repeat(64)}\nyyy=\n`, `${'x'.repeat(64)}\nyyy=`],
  ['only short lines', 'correct\r\nhorse\r\nbattery\r\n', 'correct\nhorse\nbattery'],
])('a file with %s links to the same secret in the variable', async (_, text, secret) => {
  const one = await peerForTest(1, { hosts, settings: secretFile(text).settings });
  await peerForTest(2, { calls: { 1: one.port }, secret });
  expect(await one.verdict()).toBe(LINKED);
});

test('a comment in the file is not a secret', async () => {
  const { one } = await meet(`the peer secret of this ensemble`, `# the peer secret of this ensemble\n${A}`);
  expect(await one.verdict()).toMatch(WRONG);
  await expect(peerForTest(1, { secret: '# the peer secret of this ensemble' })).rejects.toThrow('at least 16');
});

/** Passes connections on to a port, and keeps what each caller sent. */
async function relayTo(port: number) {
  const calls: Buffer[][] = [];
  const relay = await listenForTest((near) => {
    const sent = calls[calls.push([]) - 1];
    const far = connect(port, '127.0.0.1').on('error', () => {});
    near.on('data', (chunk) => sent.push(chunk)).on('close', () => far.destroy());
    near.pipe(far).pipe(near);
  });
  return { relay, calls };
}

test.each([
  [undefined, true],
  [A, false],
])('with the secret %s, what members say can be overheard: %s', async (secret, isOverheard) => {
  const one = await peerForTest(1, { hosts, secret });
  const { relay, calls } = await relayTo(one.port);
  const two = await peerForTest(2, { calls: { 1: relay }, secret });
  await two.verdict();
  two.mesh.send(1, {
    type: 'snapshotChunk',
    epoch: 1,
    transfer: 1,
    zxid: 1,
    index: 0,
    chunk: Buffer.from('password'),
  });
  two.mesh.flush();
  await until('the message', () => one.received.length > 0);
  expect(Buffer.concat(calls[0]).includes('password')).toBe(isOverheard);
});

test('a relay that has a good certificate but not the secret cannot join two members', async () => {
  const one = await peerForTest(1, { hosts, secret: A, settings: sslQuorum() });
  const relay = tls.createServer(identity, (near) => {
    const far = tls.connect({ host: '127.0.0.1', port: one.port, ...identity }).on('error', () => {});
    near.on('error', () => {}).on('close', () => far.destroy());
    near.pipe(far).pipe(near);
  });
  const port = await listenForTest((socket) => relay.emit('connection', socket));
  await peerForTest(2, { calls: { 1: port }, secret: A, settings: sslQuorum() });
  expect(await one.verdict()).toMatch(WRONG);
});

test('a server that shows a certificate in place of the secret is refused', async () => {
  const impostor = tls.createServer(identity, (socket) => socket.on('error', () => {}));
  const port = await listenForTest((socket) =>
    socket.once('data', (preface) => socket.pause().write(preface, () => impostor.emit('connection', socket))),
  );
  const two = await peerForTest(2, { calls: { 1: port }, secret: A });
  expect(await two.verdict()).toMatch('it showed a certificate in place of the peer secret');
});

test('an earlier TLS session cannot be resumed in place of the secret', async () => {
  const one = await peerForTest(1, { hosts, secret: A });
  async function handshake(options) {
    const socket = connect(one.port, '127.0.0.1').on('error', () => {});
    onTestFinished(() => void socket.destroy());
    socket.write('ROOKERYS');
    await once(socket, 'data');
    return tls.connect({ socket, ciphers: 'TLS_AES_128_GCM_SHA256', rejectUnauthorized: false, ...options });
  }
  const key = preSharedKey(createSecretKey(A, 'utf8'), randomBytes(16), Buffer.alloc(0));
  const [session] = await once((await handshake({ pskCallback: () => key })).resume(), 'session');
  await expect(once(await handshake({ session }), 'secureConnect')).rejects.toThrow('handshake failure');
});

describe.each([undefined, A])('Rookery 0.1.0 (secret: %s)', (secret) => {
  test('is named when it calls, and sent nothing', async () => {
    const one = await peerForTest(1, { hosts, secret });
    const socket = connect(one.port, '127.0.0.1').on('error', () => {});
    socket
      .resume()
      .write(Buffer.concat([Buffer.from('\0\0\0\x28ROOK\x01\x02\x01'), Buffer.of(secret ? 1 : 0), randomBytes(32)]));
    await once(socket, 'close');
    expect(socket.bytesRead).toBe(0);
    expect(await one.verdict()).toMatch(/^refused a peer: it runs Rookery 0\.1\.0.*stop every member/);
  });

  test('is named when it is called, and is sent only a length that it refuses', async () => {
    const lengths: number[] = [];
    const port = await listenForTest((socket) =>
      socket.once('data', (head) => {
        lengths.push(head.readInt32BE());
        socket.destroy();
      }),
    );
    const two = await peerForTest(2, { calls: { 1: port }, secret });
    expect(await two.verdict()).toMatch(/^cannot reach member 1: .*Rookery 0\.1\.0, stop every member/);
    expect(lengths[0]).toBeGreaterThan(4096);
  });
});
