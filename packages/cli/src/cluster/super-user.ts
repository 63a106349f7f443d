import { chmodSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { newSuperCredentials, superDigestOf } from '@rookery/local';

const OWNER_ONLY = 0o600;

export interface SuperUser {
  /** Holds the credentials in the form that `ROOKERY_AUTH` takes. */
  readonly authFile: string;
  /** The hash of the credentials. The members get only this, never the password. */
  readonly digest: string;
}

/** Makes the cluster's password if it has none. Undefined if the members' flags name a super user of their own. */
export async function prepareSuperUser(dir: string): Promise<SuperUser | undefined> {
  const { superDigest, digestAlgorithm } = await settingsFromFlags();
  if (superDigest !== undefined) return undefined;
  const path = join(dir, 'super.auth');
  if (!existsSync(path)) {
    writeFileSync(path, `digest:${newSuperCredentials()}\n`, { mode: OWNER_ONLY, flag: 'wx', flush: true });
  }
  // A copy of the folder may have lost the file's mode.
  chmodSync(path, OWNER_ONLY);
  const credentials = /^digest:(super:\S+)\s*$/.exec(readFileSync(path, 'utf8'))?.[1];
  if (credentials === undefined) throw new Error(`${path} must hold digest:super:PASSWORD; remove it to get a new one`);
  return { authFile: path, digest: superDigestOf(credentials, digestAlgorithm) };
}

async function settingsFromFlags(): Promise<{ superDigest: string | undefined; digestAlgorithm: string }> {
  const { loadConfig } = await import('@rookery/server');
  try {
    return loadConfig(undefined, process.env).config;
  } catch {
    // The flags are invalid. The members read them too, and will refuse to start and say why.
    return { superDigest: undefined, digestAlgorithm: 'sha1' };
  }
}

/** A shell command that makes later `rookery` commands act as the super user, without showing the password. */
export const superUserHint = (path: string): string =>
  `export ROOKERY_AUTH="$(cat '${path.replaceAll("'", `'\\''`)}')"`;
