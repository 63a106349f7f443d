import { realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { beatsFile, gather, keyOfFlag } from './gather.js';
import { readAllFlags } from './jvm-flags.js';
import { isNeedlessKey, isSecurityKey } from './security-settings.js';
import { SETTINGS } from './settings.js';
import { ConfigError, type Property, readProperties, readText } from './sources.js';
import { isUnsupported } from './unsupported.js';

/** What ZooKeeper's and Debian's start scripts load from the configuration's folder. */
const FILE_NAMES = ['zookeeper-env.sh', 'java.env', 'environment'];
const DEBIAN_FOLDER = '/etc/zookeeper/';
const DEBIAN_DEFAULTS = '/etc/default/zookeeper';
/** zkCli.sh alone reads this variable, and its keys have the same names as the server's. */
const CLIENT_VARIABLE = 'CLIENT_JVMFLAGS';

const QUOTED_OR_COMMENT = /("[^"]*"|'[^']*')|(?:^|[\s;])#.*/g;
/** A part of a word whose value only a shell can tell. */
const EXPANSION = /\$\{[^}]*\}|\$\([^)]*\)|`[^`]*`|\$\w*|\\/g;
const ASSIGNMENT_OR_FLAG = /(?<![^\s;])(\w+)\+?=|(?<![\w.])-D([\w.-]+)(?:=(\S*))?/g;
/** Replaces an expansion in a line that is being searched. No text file contains this character. */
const UNKNOWN = '\0';

function filesBeside(configFile: string, env: NodeJS.ProcessEnv): string[] {
  const paths = [resolve(configFile), realpathSync(configFile)];
  const folders = [...paths.map((path) => dirname(path)), ...(env['ZOOCFGDIR'] ? [env['ZOOCFGDIR']] : [])];
  const files = folders.flatMap((folder) => FILE_NAMES.map((name) => join(folder, name)));
  if (paths.some((path) => path.startsWith(DEBIAN_FOLDER))) files.push(DEBIAN_DEFAULTS);
  return [...new Set(files)];
}

function textOf(file: string): string {
  try {
    return statSync(file).isFile() ? readText(file) : '';
  } catch (error) {
    if (!(error instanceof ConfigError)) return '';
    // systemd loads a file of this name as root, and it holds a secret, so the member's user is meant not to read it.
    if (basename(file) === 'environment' && (error.cause as NodeJS.ErrnoException)?.code === 'EACCES') return '';
    throw error;
  }
}

/**
 * The `-D` flags that a shell file mentions outside comments. The file is searched and not run, so it is not known
 * which of them would take effect.
 */
function flagsIn(file: string): Property[] {
  const lines = textOf(file)
    .split('\n')
    .map((line) => line.replace(QUOTED_OR_COMMENT, '$1'));
  const sharesClientFlags = lines.some((line) => /\b(SERVER_)?JVMFLAGS\+?=.*\$\{?CLIENT_JVMFLAGS/.test(line));
  const flags: Property[] = [];
  let variable: string | undefined;
  for (const [index, line] of lines.entries()) {
    // An expansion that holds a flag, such as a default value, is searched like any other text.
    const masked = line.replace(EXPANSION, (text) => (/-D\w+\./.test(text) ? ` ${text.slice(1, -1)} ` : UNKNOWN));
    for (const [, assigned, key, value = ''] of masked.matchAll(ASSIGNMENT_OR_FLAG)) {
      variable = assigned ?? variable;
      if (key === undefined || (variable === CLIENT_VARIABLE && !sharesClientFlags)) continue;
      flags.push({ key, value: value.replace(/["');]+$|["']/g, ''), origin: `${file}:${index + 1}` });
    }
  }
  return flags;
}

/** Whether a shell could have made `actual` from the word that was found. */
function mayBe(found: string, actual: string): boolean {
  const pieces = found.split(UNKNOWN).map((piece) => piece.replace(/\W/g, '\\$&'));
  return new RegExp(`^${pieces.join('.*')}[);]*(\\s|$)`, 's').test(actual.replace(/["']/g, ''));
}

const isKnown = (key: string): boolean =>
  Object.values(SETTINGS).some((setting) => setting.key === key) ||
  (isSecurityKey(key) && !isNeedlessKey(key)) ||
  isUnsupported(key);

/** Throws `ConfigError` if a shell file that ZooKeeper's scripts would load holds a setting that this process lacks. */
export function requireShellFilesLoaded(configFile: string, env: NodeJS.ProcessEnv): void {
  const mentioned = filesBeside(configFile, env).flatMap(flagsIn);
  if (mentioned.length === 0) return;
  const [flags, given] = [readAllFlags(env), gather(configFile, env, [])];
  const keysInFile = new Set(readProperties(configFile, []).map(({ key }) => key));
  for (const flag of mentioned) {
    const key = keyOfFlag(flag);
    if (key === undefined || !isKnown(key) || (keysInFile.has(key) && !beatsFile(flag))) continue;
    const arrived = [...flags.filter((other) => other.key === flag.key), ...(given.has(key) ? [given.get(key)!] : [])];
    // A file may give a key several values, of which a condition picks one.
    const choices = mentioned.filter((other) => other.key === flag.key);
    if (arrived.some(({ value }) => choices.some((choice) => mayBe(choice.value, value)))) continue;
    const outcome = arrived.length === 0 ? 'did not reach Rookery' : `has another value in ${arrived.at(-1)!.origin}`;
    const quotedFile = `'${flag.origin.replace(/:\d+$/, '').replaceAll("'", String.raw`'\''`)}'`;
    throw new ConfigError(
      `${flag.origin}: -D${flag.key} ${outcome}. Rookery runs no shell files: load this one first, with ` +
        `\`set -a; . ${quotedFile}; set +a\`, or move the setting to zoo.cfg, or comment it out`,
    );
  }
}
