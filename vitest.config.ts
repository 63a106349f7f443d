import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

const SLOW_SUITES = ['interop', 'chaos', 'deploy'];

export default defineConfig({
  resolve: {
    alias: [
      { find: /^@rookery\/(\w+)$/, replacement: join(import.meta.dirname, 'packages/$1/src/index.ts') },
      { find: /^@rookery\/(\w+)\/internal$/, replacement: join(import.meta.dirname, 'packages/$1/src/internal.ts') },
    ],
  },
  test: {
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 3,
    // Node loads the built package, as it does for an application.
    server: { deps: { external: [/\/dist\/library\//] } },
    projects: [
      {
        extends: true,
        test: {
          name: 'default',
          include: ['{packages/*/src,bench/src,examples,test}/**/*.test.ts'],
          exclude: SLOW_SUITES.map((name) => `test/${name}/**`),
        },
      },
      ...SLOW_SUITES.map((name) => ({
        extends: true as const,
        test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout: 300_000, fileParallelism: false },
      })),
    ],
  },
});
