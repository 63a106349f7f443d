import { readFileSync } from 'node:fs';
import type { ConnectOptions } from '@rookery/client';
import { parseCredential } from '../arguments.js';
import { UsageError } from '../failure.js';

/** Each ensemble has options and variables of its own, so that neither is shown the other's credentials. */
type Prefix = '' | 'remote-';

export type SecurityArguments<P extends Prefix = ''> = Record<
  `${P}${'auth' | 'tls-ca' | 'tls-cert' | 'tls-key'}`,
  string | undefined
> &
  Record<`${P}tls`, boolean | undefined>;

type Security = Pick<ConnectOptions, 'auth' | 'sasl' | 'tls'>;

const variable = (option: string): string | undefined =>
  process.env[`ROOKERY_${option.toUpperCase().replaceAll('-', '_')}`] || undefined;

function readPem(option: string, given: string | undefined): Buffer | undefined {
  const file = given ?? variable(option);
  if (file === undefined) return undefined;
  let content: Buffer;
  try {
    content = readFileSync(file);
  } catch (error) {
    throw new UsageError(`${file}: cannot be read (${(error as NodeJS.ErrnoException).code})`);
  }
  if (!content.includes('-----BEGIN ')) throw new UsageError(`${file}: is not PEM, which --${option} takes`);
  return content;
}

function tlsOf(args: SecurityArguments, prefix: Prefix): ConnectOptions['tls'] {
  if (args.tls === false) return undefined;
  const [ca, cert, key] = (['tls-ca', 'tls-cert', 'tls-key'] as const).map((name) =>
    readPem(prefix + name, args[name]),
  );
  if (key && !cert) throw new UsageError(`--${prefix}tls-key needs --${prefix}tls-cert`);
  if (cert && !(key ?? cert).includes('PRIVATE KEY-----'))
    throw new UsageError(`--${prefix}tls-cert needs its private key: give --${prefix}tls-key`);
  return (ca ?? cert) ? { ca, cert, key: key ?? cert, passphrase: variable(`${prefix}tls-passphrase`) } : args.tls;
}

/** What `--auth` and the `--tls` options, or their variables, ask of the client. */
export function securityOptions(args: SecurityArguments, prefix: Prefix = ''): Security {
  const tls = tlsOf(args, prefix);
  const auth = args.auth ?? variable(`${prefix}auth`);
  if (!auth) return { tls };
  if (!auth.startsWith('sasl:')) return { tls, auth: [parseCredential(auth)] };
  const [, username, password] = /^sasl:([^:]+):(.*)$/s.exec(auth) ?? [];
  if (username === undefined || password === undefined) throw new UsageError('SASL credentials are sasl:user:password');
  return { tls, sasl: { username, password } };
}

/**
 * The same for a second ensemble. Every field is set, so that none of the first's credentials remains. What was read over
 * TLS does not travel on in the clear unasked: TLS and the trusted authorities carry over.
 */
export function remoteSecurityOptions(args: SecurityArguments<'remote-'>, first: ConnectOptions['tls']): Security {
  const own = {
    auth: args['remote-auth'],
    tls: args['remote-tls'] ?? (first ? true : undefined),
    'tls-ca': args['remote-tls-ca'],
    'tls-cert': args['remote-tls-cert'],
    'tls-key': args['remote-tls-key'],
  };
  const { auth, sasl, tls } = securityOptions(own, 'remote-');
  if (!tls || typeof first !== 'object') return { auth, sasl, tls };
  return { auth, sasl, tls: tls === true ? { ca: first.ca } : { ...tls, ca: tls.ca ?? first.ca } };
}
