import { timingSafeEqual } from 'node:crypto';
import {
  digestProofs,
  FIRST_NONCE_USE,
  hashedForm,
  parseDirectives,
  SASL_REALM,
  SASL_URI,
  utf8Bytes,
} from '@rookery/protocol';

export const saslChallenge = (nonce: string): string =>
  `realm="${SASL_REALM}",nonce="${nonce}",qop="auth",charset=utf-8,algorithm=md5-sess`;

/** The user that a response to our challenge proves, and our proof in return. Undefined if it proves none. */
export function verifySaslResponse(
  token: Buffer,
  nonce: string,
  users: ReadonlyMap<string, string>,
): { user: string; reply: string } | undefined {
  const {
    username,
    cnonce,
    authzid,
    nc,
    realm = '',
    qop = 'auth',
    response = '',
    nonce: echoed,
    'digest-uri': uri,
  } = Object.fromEntries(parseDirectives(token) ?? []);
  if (username === undefined || !cnonce || uri?.toLowerCase() !== SASL_URI || response.length !== 32) return undefined;
  if (echoed !== nonce || nc !== FIRST_NONCE_USE || qop !== 'auth') return undefined;
  const user = users.has(username) ? username : Buffer.from(username, 'latin1').toString();
  const password = users.get(user);
  // An unknown user costs the same work, so that timing does not tell who exists.
  for (const encode of [hashedForm, utf8Bytes]) {
    const inputs = { username: encode(user), password: encode(password ?? ''), realm, nonce, cnonce, uri, authzid };
    const { client, server } = digestProofs(inputs);
    const isRight = timingSafeEqual(Buffer.from(client), Buffer.from(response, 'latin1'));
    if (isRight && password !== undefined) return { user, reply: `rspauth=${server}` };
  }
  return undefined;
}
