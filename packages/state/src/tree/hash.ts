import { crc32 } from '@node-rs/crc32';
import type { Bytes } from '@rookery/protocol';

/** Shorter inputs are hashed faster by a loop than by a native call. Changing this changes the digest in snapshots. */
const NATIVE_HASH_BYTES = 512;

export function mix(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
}

export function hashText(text: string): number {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = mix(hash, text.charCodeAt(i));
  return hash;
}

/** Takes 16 bits at a step: with 32, inputs could be made to collide whatever the seed. */
export function hashSecretly({ view }: Bytes, at: number, length: number, seed: number): number {
  let hash = mix(seed, length);
  let i = 0;
  for (; i + 4 <= length; i += 4) {
    const word = view.getInt32(at + i, true);
    hash = mix(mix(hash, word & 0xffff), word >>> 16);
  }
  for (; i < length; i++) hash = mix(hash, view.getUint8(at + i));
  return hash;
}

export function hashBytes({ view }: Bytes, at: number, length: number): number {
  if (length >= NATIVE_HASH_BYTES) return crc32(new Uint8Array(view.buffer, view.byteOffset + at, length)) | 0;
  // Two lanes, so that one multiplication need not wait for the last.
  let even = length + 1;
  let odd = 0;
  let i = 0;
  for (; i + 8 <= length; i += 8) {
    even = mix(even, view.getInt32(at + i, true));
    odd = mix(odd, view.getInt32(at + i + 4, true));
  }
  for (; i < length; i++) even = mix(even, view.getUint8(at + i));
  return mix(mix(even, 1), odd);
}
