export { parseJson } from './json.js';
export { pack, packInto, seal, sealInto, unpack, unseal } from './msgpack.js';
export * as is from './shapes.js';
export type { Shape, Shaped } from './shapes.js';
