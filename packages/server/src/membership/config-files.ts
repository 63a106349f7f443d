import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { formatListedServer, isWildcard, type Zxid } from '@rookery/protocol';
import { parseLines, stringify, type Pair } from 'dot-properties';
import { commentsFor, dynamicFileFor, versionOfDynamicFile } from '../config/dynamic-file.js';
import { isServerKey, parseServerLines, type ServerLine } from '../config/members.js';
import type { ListenAddress, ServerConfig } from '../config/server-config.js';
import { readProperties } from '../config/sources.js';

/** UTF-8's byte order mark, read as Latin-1. */
const BYTE_ORDER_MARK = /^\xef\xbb\xbf/;

/** A crash leaves the old file or the new one. It gets the mode and owner of `model`, since zoo.cfg can hold passwords. */
function replaceFile(path: string, content: Buffer | string, model = path): void {
  const target = fs.existsSync(path) ? fs.realpathSync(path) : path;
  // A rename needs only the folder's permission, and must not override a file that was made read-only.
  if (fs.existsSync(target)) fs.accessSync(target, fs.constants.W_OK);
  const { mode, uid, gid } = fs.statSync(model);
  const draft = `${target}.tmp`;
  try {
    fs.rmSync(draft, { force: true });
    fs.writeFileSync(draft, content, { flag: 'wx', mode: 0o600, flush: true });
    if (process.getuid?.() === 0) fs.chownSync(draft, uid, gid);
    fs.chmodSync(draft, mode & 0o666);
    fs.renameSync(draft, target);
  } finally {
    fs.rmSync(draft, { force: true });
  }
  syncFolder(dirname(target));
}

function syncFolder(path: string): void {
  const folder = fs.openSync(path, 'r');
  try {
    fs.fsyncSync(folder);
  } catch (error) {
    // Some network file systems have no such call.
    if (!/^(EINVAL|ENOTSUP)$/.test((error as NodeJS.ErrnoException).code ?? '')) throw error;
  } finally {
    fs.closeSync(folder);
  }
}

/** The file without the keys that `isDropped` picks, and with `added` at its end. Every other byte stays as it is. */
function edited(file: string, isDropped: (pair: Pair) => boolean, added: Record<string, string>): Buffer {
  const text = fs.readFileSync(file, 'latin1').replace(BYTE_ORDER_MARK, '');
  const newline = /\r\n?|\n/.exec(text)?.[0] ?? '\n';
  let kept = '';
  let offset = 0;
  for (const node of parseLines(text, true)) {
    if (node.type !== 'PAIR' || !isDropped(node as Pair)) continue;
    kept += text.slice(offset, node.range[0]).replace(/[ \t]+$/, '');
    offset = node.range.at(-1)!;
    offset += /^(\r\n?|\n)?/.exec(text.slice(offset))![0].length;
  }
  kept += text.slice(offset);
  // A backslash at the end of the last line would swallow the line after it.
  const separator = /\\\s*$/.test(kept) ? newline + newline : /[^\r\n]$/.test(kept) ? newline : '';
  const lines = stringify(Object.entries(added), { keySep: '=', lineWidth: null, newline });
  // An escape reads the same in UTF-8 and in Latin-1, and the rest of the file may be in either.
  const ascii = lines.replace(/[\x80-\xff]/g, (letter) => `\\u00${letter.charCodeAt(0).toString(16)}`);
  return Buffer.from(kept + separator + ascii + newline, 'latin1');
}

/**
 * Keeps zoo.cfg and the dynamic file true to the membership, in ZooKeeper's layout. A member that loses its data has
 * only these files to tell it that it belongs to a larger ensemble.
 *
 * The calls block. They are rare, and the files must be on disk before the change goes any further.
 */
export class ConfigFiles {
  readonly #config: ServerConfig;
  readonly #file: string;

  constructor(config: ServerConfig, file: string) {
    this.#config = config;
    this.#file = file;
  }

  /** Whether `write` would succeed. Only trying shows it: a file that is mounted by itself cannot be replaced. */
  canWrite(): boolean {
    const { dynamicConfigFile = this.#file } = this.#config;
    return [this.#file, dynamicConfigFile].some(
      (file) => attempt(() => replaceFile(file, fs.readFileSync(file))) === undefined,
    );
  }

  /**
   * The newest dynamic file beside zoo.cfg, if it has a voter that the configuration lacks. It survives a start script
   * that writes zoo.cfg anew.
   */
  findLaterList(): string | undefined {
    const { members, membersVersion } = this.#config;
    const isUnknownVoter = ({ id, isVoter }: ServerLine): boolean =>
      isVoter && !members.some((member) => member.id === id && member.isVoter);
    let found: string | undefined;
    attempt(() => {
      const path = fs.realpathSync(this.#file);
      const versions = fs.readdirSync(dirname(path)).map((name) => {
        const version = versionOfDynamicFile(name);
        return name === dynamicFileFor(basename(path), version) ? version : 0;
      });
      const version = versions.reduce((one, other) => Math.max(one, other));
      if (version <= membersVersion) return;
      const file = dynamicFileFor(path, version);
      if (parseServerLines(readProperties(file, []).filter(({ key }) => isServerKey(key))).some(isUnknownVoter))
        found = file;
    });
    return found;
  }

  /** Throws if the next start would not read these lines. `clientAddress` is the member's plain port, if it has one. */
  write(version: Zxid, lines: readonly ServerLine[], clientAddress: ListenAddress | undefined): void {
    const { dynamicConfigFile, dataDir, myId } = this.#config;
    const text = lines.map(({ id, published }) => `${formatListedServer({ id, address: published })}\n`).join('');
    // A lone member may have gone without.
    if (!fs.existsSync(join(dataDir, 'myid'))) replaceFile(join(dataDir, 'myid'), `${myId}\n`, dataDir);

    const failure = attempt(() => {
      // Where zoo.cfg is a link, only the folder that it leads to is known to be writable.
      const dynamicFile = dynamicFileFor(fs.realpathSync(this.#file), version);
      fs.accessSync(this.#file, fs.constants.W_OK);
      replaceFile(dynamicFile, text, this.#file);
      this.#pointTo(dynamicFile, lines.find(({ id }) => id === myId)?.clientAddress, clientAddress);
    });
    if (dynamicConfigFile === undefined) {
      if (failure !== undefined) throw failure;
    } else if (failure !== undefined || versionOfDynamicFile(dynamicConfigFile) === 0) {
      // zoo.cfg still names this file, or will again if a start script writes it.
      const alsoFailed = attempt(() => replaceFile(dynamicConfigFile, commentsFor(version, clientAddress) + text));
      if (failure !== undefined && alsoFailed !== undefined) throw alsoFailed;
    }
  }

  /** zoo.cfg gives the client address unless the member's own line gives all of it. ZooKeeper refuses a host with no port. */
  #pointTo(dynamicFile: string, listed: ListenAddress | undefined, used: ListenAddress | undefined): void {
    const added: Record<string, string> = {};
    const needsHost = used?.host !== undefined && isWildcard(listed?.host ?? '::');
    if (used !== undefined && (listed === undefined || needsHost)) added.clientPort = String(used.port);
    if (needsHost) added.clientPortAddress = used.host;
    const isDropped = ({ key }: Pair): boolean =>
      isServerKey(key) || /^(dynamicConfigFile|peerType|clientPort|clientPortAddress)$/.test(key);
    replaceFile(this.#file, edited(this.#file, isDropped, { ...added, dynamicConfigFile: dynamicFile }));
  }
}

/** Returns what `work` threw, if anything. */
function attempt(work: () => void): Error | undefined {
  try {
    work();
    return undefined;
  } catch (error) {
    return error as Error;
  }
}
