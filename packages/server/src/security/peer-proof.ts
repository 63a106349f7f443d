import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { TLSSocket } from 'node:tls';
import type { MemberId } from '@rookery/consensus';
import type { SecurityConfig } from '../config/security.js';
import { addressOf } from '../listen.js';
import type { Link } from '../peers/link.js';
import { mayUsePeerHost } from './peer-policy.js';
import { isCertifiedFor } from './tls-endpoint.js';

const MAGIC = Buffer.from('ROOK');
const PEER_PROTOCOL = 1;
const NONCE_BYTES = 32;
/** The magic, a byte each for the protocol, the sender, the receiver and whether there is a secret, and a nonce. */
const CHALLENGE_BYTES = MAGIC.length + 4 + NONCE_BYTES;
const PROOF_BYTES = 32;
const NO_PROOF = Buffer.alloc(PROOF_BYTES);

export interface Prover {
  readonly id: MemberId;
  readonly security: SecurityConfig;
  /** The hosts on that member's `server.N` line. Undefined if there is none. */
  hostsOf(id: MemberId): readonly string[] | undefined;
  /** Whether a server that has no such line may call in order to join. */
  readonly takesJoiners: boolean;
}

/** A trusted certificate is not enough: it must be that of the member which the caller says it is. */
function isMiscertified({ socket }: Link, self: Prover, caller: MemberId): boolean {
  if (!(socket instanceof TLSSocket) || !socket.authorized || !self.security.peerTls?.checksCallerHosts) return false;
  const hosts = self.hostsOf(caller);
  if (hosts !== undefined) return !hosts.some((host) => isCertifiedFor(socket, host));
  // With no line to go by, the secret must vouch for it, or else the address that it calls from.
  return self.security.peerSecret === undefined && !(self.takesJoiners && isCertifiedFor(socket, addressOf(socket)));
}

/** Ties a proof to one TLS connection, so that it is worthless to anything in between. */
const channelOf = ({ socket }: Link): Buffer =>
  socket instanceof TLSSocket
    ? socket.exportKeyingMaterial(32, 'EXPORTER-Channel-Binding', Buffer.alloc(0))
    : Buffer.alloc(0);

function objectionTo(challenge: Buffer, self: Prover, dialled: MemberId | undefined): string | undefined {
  const [protocol, from, to, hasSecret] = challenge.subarray(MAGIC.length);
  if (protocol !== PEER_PROTOCOL) return `member ${from} speaks peer protocol ${protocol}, not ${PEER_PROTOCOL}`;
  if (from !== (dialled ?? from)) return `the address of member ${dialled} leads to member ${from}`;
  if (to !== self.id) return `member ${from} takes this member for member ${to}`;
  if (from === self.id) return "it has this member's own id";
  if (self.security.peerSecret !== undefined) return hasSecret ? undefined : `member ${from} has no peer secret`;
  return hasSecret ? `member ${from} has a peer secret, and this member has none` : undefined;
}

/**
 * Learns who is at the other end of a new link, reading nothing but frames of fixed size, or closes it.
 *
 * Each end sends a challenge, then a keyed hash of its role and both challenges. Those name both members, so a proof is
 * good for one direction of one link. The dialler proves itself first: a stranger who calls gets nothing to guess at.
 */
export function exchangeProofs(
  link: Link,
  self: Prover,
  dialled: MemberId | undefined,
  done: (peer: MemberId) => void,
): void {
  const { peerSecret } = self.security;
  const isDialler = dialled !== undefined;
  const challenge = (to: MemberId): Buffer => {
    const fields = Buffer.of(PEER_PROTOCOL, self.id, to, Number(peerSecret !== undefined));
    const bytes = Buffer.concat([MAGIC, fields, randomBytes(NONCE_BYTES)]);
    link.sendBytes(bytes);
    return bytes;
  };
  const first = isDialler ? challenge(dialled) : undefined;
  link.expectBytes(CHALLENGE_BYTES, (theirs) => {
    if (!theirs.subarray(0, MAGIC.length).equals(MAGIC)) return link.close('it is not a Rookery member');
    if (!mayUsePeerHost(self.security, link.socket.remoteAddress ?? '')) {
      return link.close('it is not on loopback, and this member has neither a peer secret nor sslQuorum');
    }
    const channel = channelOf(link);
    const peer = theirs[MAGIC.length + 1]!;
    // Even a refused caller gets an answer, so that it can log the reason too.
    const transcript = Buffer.concat(first ? [first, theirs] : [theirs, challenge(peer)]);
    const objection = objectionTo(theirs, self, dialled);
    if (objection !== undefined) return link.close(objection);
    if (!isDialler && isMiscertified(link, self, peer)) {
      return link.close(`its certificate names no host of member ${peer}`);
    }
    if (peerSecret === undefined) return done(peer);

    const proofBy = (dialler: boolean): Buffer =>
      createHmac('sha256', peerSecret)
        .update(transcript)
        .update(channel)
        .update(dialler ? 'dialler' : 'answerer')
        .digest();
    if (isDialler) link.sendBytes(proofBy(true));
    link.expectBytes(PROOF_BYTES, (proof) => {
      const isRight = timingSafeEqual(proof, proofBy(!isDialler));
      if (!isDialler) link.sendBytes(isRight ? proofBy(false) : NO_PROOF);
      if (isRight) done(peer);
      else link.close(`member ${peer} does not have the same peer secret as this member`);
    });
  });
}
