export { parseJson } from './json.js';
export { pack, seal, unpack, unseal } from './msgpack.js';
export * as is from './shapes.js';
export type { Shape, Shaped } from './shapes.js';
