import type { Zxid } from '@rookery/protocol';
import type { ListenAddress } from './server-config.js';

/**
 * The version is normally in the file's name. This comment holds it for a file with another name, because ZooKeeper
 * refuses a `version` key in the file.
 */
const VERSION_COMMENT = /^# reconfig version ([\da-f]+)$/m;
/** Where a member serves clients, for when its own line no longer says so and zoo.cfg never did. */
const CLIENT_COMMENT = /^# client port (\d+)(?: on (\S+))?$/m;
const VERSION_SUFFIX = /\.dynamic\.([\da-f]+)$/;

/** The name that ZooKeeper gives the dynamic file of this version. */
export const dynamicFileFor = (configFile: string, version: Zxid): string =>
  `${configFile}.dynamic.${version.toString(16)}`;

/** The head of a dynamic file that is rewritten under its own name. */
export function commentsFor(version: Zxid, clients: ListenAddress | undefined): string {
  const host = clients?.host === undefined ? '' : ` on ${clients.host}`;
  return `# reconfig version ${version.toString(16)}\n${clients ? `# client port ${clients.port}${host}\n` : ''}`;
}

export function clientAddressInComment(text: string): ListenAddress | undefined {
  const match = CLIENT_COMMENT.exec(text);
  return match ? { host: match[2], port: Number(match[1]) } : undefined;
}

/** The version of the membership that a reconfig wrote into the file, or 0 for one that a person wrote. */
export const versionOfDynamicFile = (file: string, text = ''): Zxid =>
  parseInt((VERSION_COMMENT.exec(text) ?? VERSION_SUFFIX.exec(file))?.[1] ?? '0', 16);
