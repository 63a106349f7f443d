import type { Zxid } from '@rookery/protocol';

/**
 * The version is normally in the file's name. This comment holds it for a file with another name, because ZooKeeper
 * refuses a `version` key in the file.
 */
const VERSION_COMMENT = /^# reconfig version ([\da-f]+)$/m;
const VERSION_SUFFIX = /\.dynamic\.([\da-f]+)$/;

/** The name that ZooKeeper gives the dynamic file of this version. */
export const dynamicFileFor = (configFile: string, version: Zxid): string =>
  `${configFile}.dynamic.${version.toString(16)}`;

export const versionComment = (version: Zxid): string => `# reconfig version ${version.toString(16)}\n`;

/** The version of the membership that a reconfig wrote into the file, or 0 for one that a person wrote. */
export const versionOfDynamicFile = (file: string, text = ''): Zxid =>
  parseInt((VERSION_COMMENT.exec(text) ?? VERSION_SUFFIX.exec(file))?.[1] ?? '0', 16);
