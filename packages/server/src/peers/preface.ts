import type { Socket } from 'node:net';
import { startsTls } from '../security/tls-endpoint.js';
import { HandshakeError, HUNG_UP, nextEvent } from './handshake.js';

// The first bytes from each end. They prove nothing: they let both ends log why a connection cannot work, and they
// are all that a member reads from a caller before it asks for the secret.
const WITH_SECRET = Buffer.from('ROOKERYS');
const WITHOUT_SECRET = Buffer.from('ROOKERY-');
const PREFACE_BYTES = WITH_SECRET.length;

/** How a call from Rookery 0.1.0 begins. */
const RELEASE_0_1_0 = Buffer.from('\0\0\0\x28ROOK');
const REMEDY_FOR_0_1_0 = 'stop every member, then start them all on this release';

async function read(socket: Socket): Promise<Buffer> {
  let head = Buffer.alloc(0);
  while (head.length < PREFACE_BYTES) {
    // All that has come is taken: were part of a preface left in the socket, 'readable' would fire again without end.
    const bytes = socket.read() as Buffer | null;
    if (bytes === null) await nextEvent(socket, 'readable');
    else head = Buffer.concat([head, bytes]);
  }
  if (head.length > PREFACE_BYTES) socket.unshift(head.subarray(PREFACE_BYTES));
  return head.subarray(0, PREFACE_BYTES);
}

/** Resolves once it is sent, since TLS cannot take over a socket in the middle of a write. */
const write = (socket: Socket, hasSecret: boolean): Promise<unknown> =>
  new Promise((resolve) => socket.write(hasSecret ? WITH_SECRET : WITHOUT_SECRET, resolve));

/** Returns whether the other end has a secret. */
function parse(preface: Buffer): boolean {
  if (preface.equals(WITH_SECRET)) return true;
  if (preface.equals(WITHOUT_SECRET)) return false;
  if (preface.equals(RELEASE_0_1_0)) {
    throw new HandshakeError(`it runs Rookery 0.1.0, which cannot link to this release: ${REMEDY_FOR_0_1_0}`);
  }
  if (startsTls(preface))
    throw new HandshakeError('it speaks TLS, and this member has no sslQuorum or portUnification');
  throw new HandshakeError('it is not a Rookery member');
}

function requireAgreement(hasSecret: boolean, otherHasSecret: boolean): void {
  if (hasSecret && !otherHasSecret) throw new HandshakeError('it has no peer secret, and this member has one');
  if (!hasSecret && otherHasSecret) throw new HandshakeError('it has a peer secret, and this member has none');
}

/** The caller's part. */
export async function sendPreface(socket: Socket, hasSecret: boolean): Promise<void> {
  await write(socket, hasSecret);
  const answer = await read(socket).catch((error: HandshakeError) => {
    if (error.message !== HUNG_UP && error.code !== 'ECONNRESET') throw error;
    throw new HandshakeError(
      `it hung up without an answer. If it runs Rookery 0.1.0, ${REMEDY_FOR_0_1_0}. If not, its own log says why`,
    );
  });
  requireAgreement(hasSecret, parse(answer));
}

/** The part of the member that was called. It answers only a member, but answers even one that it will refuse. */
export async function answerPreface(socket: Socket, hasSecret: boolean): Promise<void> {
  const callerHasSecret = parse(await read(socket));
  await write(socket, hasSecret);
  requireAgreement(hasSecret, callerHasSecret);
}
