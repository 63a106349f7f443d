import { crc32 } from 'node:zlib';
import type { Bytes } from '@rookery/protocol';

/** Below this, a loop beats the fixed cost of a native call. Snapshots store the digest, so this cannot change. */
const NATIVE_HASH_BYTES = 512;

export function mix(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
}

export function hashText(text: string, seed: number): number {
  let hash = seed;
  for (let i = 0; i < text.length; i++) hash = mix(hash, text.charCodeAt(i));
  return hash;
}

export function hashBytes({ view }: Bytes, at: number, length: number): number {
  if (length >= NATIVE_HASH_BYTES) return crc32(new Uint8Array(view.buffer, view.byteOffset + at, length)) | 0;
  let hash = length + 1;
  let i = 0;
  for (; i + 4 <= length; i += 4) hash = mix(hash, view.getInt32(at + i, true));
  for (; i < length; i++) hash = mix(hash, view.getUint8(at + i));
  return hash;
}
