#!/usr/bin/env node
// libuv sizes its thread pool when it is first used, and loading an ES module uses it, so this file is CommonJS.
// Name look-ups can hold half of the threads for many seconds. The other half must be enough for the disk.
const SERVER_THREADS = 16;
if (process.argv[2] === 'server') {
  process.env.UV_THREADPOOL_SIZE = String(Math.max(SERVER_THREADS, Number(process.env.UV_THREADPOOL_SIZE) || 0));
}
void import('../dist/cli/index.js');
