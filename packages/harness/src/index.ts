export {
  claimPorts,
  fourLetterWord,
  HOST,
  type MemberPlan,
  type Settings,
  spawnTethered,
  tempFolder,
  type TempFolder,
  until,
} from '@rookery/local';
export * from './ensemble.js';
export * from './launchers.js';
export * from './member.js';
export * from './messages.js';
export * from './namespaces.js';
export * as requests from './requests.js';
export type { Created, CreateOptions, MultiResult, Request, WatchLists } from './requests.js';
export * from './wire-client.js';
