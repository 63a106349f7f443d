import { crc32 } from 'node:zlib';
import type { Bytes } from '@rookery/protocol';

/** Below this, a loop beats the fixed cost of a native call. Snapshots store the digest, so this cannot change. */
const NATIVE_HASH_BYTES = 512;
const NON_ASCII_BITS = 0x80808080 | 0;

export function mix(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
}

export function hashText(text: string, seed: number): number {
  let hash = seed;
  for (let i = 0; i < text.length; i++) hash = mix(hash, text.charCodeAt(i));
  return hash;
}

/** Equals `hashText` of the text that these bytes encode. */
export function hashUtf8({ buffer, view }: Bytes, at: number, length: number, seed: number): number {
  const end = at + length;
  let hash = seed;
  let bitsSeen = 0;
  let i = at;
  for (; i + 4 <= end; i += 4) {
    const word = view.getInt32(i, true);
    bitsSeen |= word;
    hash = mix(mix(mix(mix(hash, word & 0xff), (word >>> 8) & 0xff), (word >>> 16) & 0xff), word >>> 24);
  }
  for (; i < end; i++) {
    bitsSeen |= view.getUint8(i);
    hash = mix(hash, view.getUint8(i));
  }
  return (bitsSeen & NON_ASCII_BITS) === 0 ? hash : hashText(buffer.toString(undefined, at, end), seed);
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
