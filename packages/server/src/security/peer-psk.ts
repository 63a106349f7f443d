import { constants, hkdfSync, type KeyObject, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Socket } from 'node:net';
import * as tls from 'node:tls';
import { HandshakeError, nextEvent, requireOpen } from '../peers/handshake.js';
import type { PeerSecrets } from './peer-secrets.js';

const NONCE_BYTES = 16;
const DERIVED_BYTES = 32;
const IDENTITY = new RegExp(`^[0-9a-f]{${2 * (NONCE_BYTES + DERIVED_BYTES)}}$`);
const WRONG_SECRET = 'it does not have the same peer secret as this member';

const TLS_OPTIONS = {
  minVersion: 'TLSv1.3',
  // Node's pre-shared keys work only with a suite that uses SHA-256.
  ciphers: 'TLS_AES_128_GCM_SHA256',
  ca: [],
  // A ticket would let its holder back in after the secret has been withdrawn.
  secureOptions: constants.SSL_OP_NO_TICKET,
} satisfies tls.SecureContextOptions;

/** Unique to the TLS session with certificates, if there is one (RFC 9266). */
const channelBindingOf = (socket: Socket): Buffer =>
  socket instanceof tls.TLSSocket
    ? socket.exportKeyingMaterial(32, 'EXPORTER-Channel-Binding', Buffer.alloc(0))
    : Buffer.alloc(0);

/**
 * The pre-shared key of one connection, and the identity under which the caller offers it.
 *
 * The identity is sent in the clear, and tells the other end which of its secrets is meant. It can be used to test a
 * guess at the secret, but so can the binder that TLS sends beside it. The nonce makes it new each time, so no guess can
 * be worked out in advance. The channel binding makes the key useless in any other outer TLS session.
 */
export function preSharedKey(secret: KeyObject, nonce: Buffer, binding: Buffer): { psk: Buffer; identity: string } {
  const derive = (purpose: string): Buffer =>
    Buffer.from(hkdfSync('sha256', secret, Buffer.concat([nonce, binding]), `rookery peer ${purpose}`, DERIVED_BYTES));
  return { psk: derive('key'), identity: Buffer.concat([nonce, derive('identity')]).toString('hex') };
}

/** The caller's side of TLS 1.3 with a pre-shared key, inside `outer`. Rejects with a `HandshakeError`. */
export async function callWithSecret(outer: Socket, secrets: PeerSecrets, address: string): Promise<Socket> {
  requireOpen(outer);
  const secret = secrets.toOffer(address);
  const key = preSharedKey(secret, randomBytes(NONCE_BYTES), channelBindingOf(outer));
  const socket = tls.connect({ ...TLS_OPTIONS, socket: outer, pskCallback: () => key, rejectUnauthorized: false });
  socket.on('error', () => {});
  try {
    await nextEvent(socket, 'secureConnect');
    // The other end can ignore the key and show a certificate instead, which proves nothing here.
    if (!socket.isSessionReused()) throw new HandshakeError('it showed a certificate in place of the peer secret');
  } catch (error) {
    socket.destroy();
    secrets.wasRefused(address);
    throw (error as HandshakeError).code?.startsWith('ERR_SSL') ? new HandshakeError(WRONG_SECRET) : error;
  }
  secrets.closeWhenWithdrawn(secret, socket);
  return socket;
}

/** The side of the member that was called. Rejects with a `HandshakeError`. */
export async function answerWithSecret(outer: Socket, secrets: PeerSecrets): Promise<Socket> {
  requireOpen(outer);
  const binding = channelBindingOf(outer);
  let chosen: KeyObject | undefined;
  const pskCallback = (_socket: tls.TLSSocket, offered: string): Buffer | null => {
    if (!IDENTITY.test(offered)) return null;
    const nonce = Buffer.from(offered, 'hex').subarray(0, NONCE_BYTES);
    for (const secret of secrets.current) {
      const { psk, identity } = preSharedKey(secret, nonce, binding);
      if (!timingSafeEqual(Buffer.from(identity), Buffer.from(offered))) continue;
      chosen = secret;
      return psk;
    }
    return null;
  };
  const server = tls.createServer({ ...TLS_OPTIONS, pskCallback });
  const socket = await new Promise<tls.TLSSocket>((resolve, reject) => {
    server.on('tlsClientError', ({ code, message }: NodeJS.ErrnoException) =>
      reject(new HandshakeError(code?.startsWith('ERR_SSL') ? WRONG_SECRET : (code ?? message))),
    );
    nextEvent<tls.TLSSocket>(outer, 'secureConnection', server).then(resolve, reject);
    server.emit('connection', outer);
  });
  socket.on('error', () => {});
  if (chosen === undefined || !socket.isSessionReused()) throw new HandshakeError(WRONG_SECRET);
  secrets.closeWhenWithdrawn(chosen, socket);
  return socket;
}
