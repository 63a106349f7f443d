// The built client is loaded as an installed one is: by Node, and not through Vite.
export default {
  cacheDir: '../../../node_modules/.vite',
  test: { testTimeout: 20_000, server: { deps: { external: [/packages/] } } },
};
