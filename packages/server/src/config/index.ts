export { loadConfig } from './load-config.js';
export type { Address, MemberConfig, ServerConfig } from './server-config.js';
export { ConfigError } from './sources.js';
