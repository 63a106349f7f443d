import { readFileSync } from 'node:fs';
import type { ConnectOptions } from '@rookery/client';
import { parseCredential } from '../arguments.js';
import { UsageError } from '../failure.js';

export interface SecurityArguments {
  auth: string | undefined;
  tls: boolean | undefined;
  'tls-ca': string | undefined;
  'tls-cert': string | undefined;
  'tls-key': string | undefined;
}

function readPem(part: 'ca' | 'cert' | 'key', args: SecurityArguments): Buffer | undefined {
  const file = args[`tls-${part}`] ?? (process.env[`ROOKERY_TLS_${part.toUpperCase()}`] || undefined);
  if (file === undefined) return undefined;
  let content: Buffer;
  try {
    content = readFileSync(file);
  } catch (error) {
    throw new UsageError(`${file}: cannot be read (${(error as NodeJS.ErrnoException).code})`);
  }
  if (!content.includes('-----BEGIN ')) throw new UsageError(`${file}: is not PEM, which --tls-${part} takes`);
  return content;
}

function tlsOf(args: SecurityArguments): ConnectOptions['tls'] {
  if (args.tls === false) return undefined;
  const [ca, cert, key] = [readPem('ca', args), readPem('cert', args), readPem('key', args)];
  if (key && !cert) throw new UsageError('--tls-key needs --tls-cert');
  if (cert && !(key ?? cert).includes('PRIVATE KEY-----'))
    throw new UsageError('--tls-cert needs its private key: give --tls-key');
  return (ca ?? cert) ? { ca, cert, key: key ?? cert, passphrase: process.env.ROOKERY_TLS_PASSPHRASE } : args.tls;
}

/** What `--auth` and the `--tls` options, or their variables, ask of the client. */
export function securityOptions(args: SecurityArguments): Pick<ConnectOptions, 'auth' | 'sasl' | 'tls'> {
  const tls = tlsOf(args);
  const auth = args.auth ?? process.env.ROOKERY_AUTH;
  if (!auth) return { tls };
  if (!auth.startsWith('sasl:')) return { tls, auth: [parseCredential(auth)] };
  const [, username, password] = /^sasl:([^:]+):(.*)$/s.exec(auth) ?? [];
  if (username === undefined || password === undefined) throw new UsageError('SASL credentials are sasl:user:password');
  return { tls, sasl: { username, password } };
}
