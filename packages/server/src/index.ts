export { runServer } from './run.js';
export { loadConfig } from './config/index.js';
export { hasPeers } from './config/server-config.js';
