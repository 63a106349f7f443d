import { createHash, randomBytes } from 'node:crypto';

const PASSWORD_BYTES = 24;

export const SUPER_DIGEST_KEY = 'DigestAuthenticationProvider.superDigest';

/** `super:PASSWORD`, with a random password. */
export const newSuperCredentials = (): string => `super:${randomBytes(PASSWORD_BYTES).toString('base64url')}`;

/** What the members are given in place of the password. */
export const superDigestOf = (credentials: string, algorithm = 'sha1'): string =>
  `super:${createHash(algorithm).update(credentials).digest('base64')}`;
