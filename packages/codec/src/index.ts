export { parseJson } from './json.js';
export { pack, packInto, seal, sealInto, unpack, unseal } from './msgpack.js';
export * as is from './shapes.js';
export type { Shape, Shaped } from './shapes.js';
export { messageCodec, type MessageOf, type MessageTable } from './messages.js';
export { type Codec, type Decoded, listOf, optional, record, type RecordOf } from './records.js';
export { FIRST_VERSION, requireKnownVersion, SUPPORTED_VERSIONS, type VersionRange } from './versions.js';
