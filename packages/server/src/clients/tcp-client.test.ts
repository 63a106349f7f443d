import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { TcpClient } from './tcp-client.js';

const BYTES = randomBytes(32 << 20);

/** More has been written than the kernel takes, and the peer has read nothing. */
async function backedUp() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const peer = connect((server.address() as AddressInfo).port, '127.0.0.1').on('error', () => {});
  const [socket] = (await once(server, 'connection')) as [Socket];
  onTestFinished(() => {
    peer.destroy();
    socket.destroy();
    server.close();
  });
  const client = new TcpClient(socket);
  expect(client.write(BYTES.subarray(0, -10))).toBe(false);
  client.write(BYTES.subarray(-10));
  return { peer, socket, client };
}

test('progress within one large write shows, and all of it comes in order before the end', async () => {
  const { peer, socket, client } = await backedUp();
  const before = client.bufferedBytes;
  const received = buffer(peer);
  await once(socket, 'drain');
  expect(client.bufferedBytes).toSatisfy((bytes: number) => bytes > 0 && bytes < before);
  client.close();
  expect((await received).equals(BYTES)).toBe(true);
});

test('an aborted connection holds nothing', async () => {
  const { client } = await backedUp();
  client.abort();
  expect(client.write(BYTES)).toBe(true);
  expect(client.bufferedBytes).toBe(0);
});
