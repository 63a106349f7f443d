import {
  digestProofs,
  FIRST_NONCE_USE,
  hashedForm,
  parseDirectives,
  quoted,
  SASL_REALM,
  SASL_URI,
  utf8Bytes,
} from '@rookery/protocol';
import { RookeryError } from '../errors.js';
import { saslStep } from '../operations/control.js';
import type { Script } from '../operations/operation.js';
import { ask } from '../operations/script.js';
import type { SaslLogin } from '../options.js';
import type { Randomness } from './host.js';

function* exchange(token: string): Script<Map<string, string> | undefined> {
  const answer = yield* ask(saslStep(Buffer.from(token, 'latin1')));
  return answer === null ? undefined : parseDirectives(answer);
}

/** DIGEST-MD5, in which the server too shows that it knows the password. */
export function* logIn({ username, password }: SaslLogin, randomness: Randomness): Script<void> {
  const challenge = yield* exchange('');
  const nonce = challenge?.get('nonce');
  if (nonce === undefined) throw new RookeryError('AUTH_FAILED', 'the server does not offer SASL DIGEST-MD5');
  const cnonce = randomness.randomBytes(24).toString('base64');
  const shared = { realm: challenge?.get('realm') ?? SASL_REALM, nonce, cnonce };
  const proofs = digestProofs({
    ...shared,
    uri: SASL_URI,
    username: hashedForm(username),
    password: hashedForm(password),
  });
  const texts = Object.entries({ ...shared, username: utf8Bytes(username), 'digest-uri': SASL_URI });
  const directives = texts.map(([name, text]) => `${name}=${quoted(text)}`).join();
  const verdict = yield* exchange(
    `charset=utf-8,${directives},nc=${FIRST_NONCE_USE},qop=auth,response=${proofs.client}`,
  );
  if (verdict?.get('rspauth') !== proofs.server) {
    throw new RookeryError('AUTH_FAILED', 'the server did not confirm the SASL password');
  }
}
