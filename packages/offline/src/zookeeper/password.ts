import { PASSWORD_BYTES } from '@rookery/protocol';

const SECRET = 0xb3415c00n;
// The generator that java.util.Random specifies.
const MULTIPLIER = 0x5deece66dn;
const INCREMENT = 0xbn;
const STATE_BITS = 48;

/** ZooKeeper stores no password: it derives each from the session's id. */
export function passwordOf(sessionId: bigint): Buffer {
  const password = Buffer.alloc(PASSWORD_BYTES);
  let state = sessionId ^ SECRET ^ MULTIPLIER;
  for (let at = 0; at < PASSWORD_BYTES; at += 4) {
    state = BigInt.asUintN(STATE_BITS, state * MULTIPLIER + INCREMENT);
    password.writeUInt32LE(Number(state >> 16n), at);
  }
  return password;
}
