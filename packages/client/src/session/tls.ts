import { isIP, type Socket } from 'node:net';
import {
  checkServerIdentity,
  connect,
  type ConnectionOptions,
  createSecureContext,
  type SecureContextOptions,
} from 'node:tls';
import type { Address } from '../connect-string.js';
import { RookeryError } from '../errors.js';

/** Node's own options, such as `ca`, `cert`, `key`, `pfx` and `passphrase`. */
export type TlsOptions = SecureContextOptions &
  Pick<ConnectionOptions, 'servername' | 'checkServerIdentity' | 'secureContext'>;

/** Loads the keys once, so that bad ones are reported as such and not as a failure to connect. */
export function tlsFrom(given: TlsOptions | boolean | undefined): TlsOptions | undefined {
  if (!given) return undefined;
  const options = given === true ? {} : given;
  try {
    return { ...options, secureContext: options.secureContext ?? createSecureContext(options) };
  } catch (cause) {
    throw new RookeryError('INVALID_ARGUMENT', `the TLS options cannot be used: ${(cause as Error).message}`, {
      cause,
    });
  }
}

/** The certificate must be for `name`, as the connect string has it, whatever address that resolved to. */
export function openTlsSocket({ host, port }: Address, name: string, tls: TlsOptions): Socket {
  const expected = tls.servername ?? name;
  const check = tls.checkServerIdentity ?? checkServerIdentity;
  return connect({
    ...tls,
    host,
    port,
    servername: isIP(expected) ? undefined : expected,
    checkServerIdentity: (_, certificate) => check(expected, certificate),
  }).setNoDelay(true);
}
