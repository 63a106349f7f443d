import type { Zxid } from '@rookery/protocol';

/** ZooKeeper allows no `version` key in the file, so it goes in a comment, for a file whose name cannot carry it. */
const VERSION_COMMENT = /^# reconfig version ([\da-f]+)$/m;
const VERSION_SUFFIX = /\.dynamic\.([\da-f]+)$/;

/** As ZooKeeper names it. */
export const dynamicFileFor = (configFile: string, version: Zxid): string =>
  `${configFile}.dynamic.${version.toString(16)}`;

export const versionComment = (version: Zxid): string => `# reconfig version ${version.toString(16)}\n`;

/** The version of the membership that a reconfig wrote into the file, or 0 for one that a person wrote. */
export const versionOfDynamicFile = (file: string, text = ''): Zxid =>
  parseInt((VERSION_COMMENT.exec(text) ?? VERSION_SUFFIX.exec(file))?.[1] ?? '0', 16);
