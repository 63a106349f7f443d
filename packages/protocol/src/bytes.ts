/** A buffer with its DataView, made once, so that ranges of it can be read and copied without allocating. */
export interface Bytes {
  readonly buffer: Buffer;
  readonly view: DataView;
}

export const bytesOf = (buffer: Buffer): Bytes => ({
  buffer,
  view: new DataView(buffer.buffer, buffer.byteOffset, buffer.length),
});

export const NO_BYTES = bytesOf(Buffer.alloc(0));

/** Shorter ranges are copied faster by a loop than by a native call. */
const NATIVE_COPY_BYTES = 256;

/** The two ranges must not overlap. */
export function copyBytes(from: Bytes, fromAt: number, to: Bytes, toAt: number, length: number): void {
  if (length >= NATIVE_COPY_BYTES) {
    to.buffer.set(new Uint8Array(from.view.buffer, from.view.byteOffset + fromAt, length), toAt);
    return;
  }
  const source = from.view;
  const target = to.view;
  let i = 0;
  // V8 checks both views again in each iteration, so each iteration copies four words.
  for (; i + 16 <= length; i += 16) {
    const first = source.getInt32(fromAt + i, true);
    const second = source.getInt32(fromAt + i + 4, true);
    const third = source.getInt32(fromAt + i + 8, true);
    const fourth = source.getInt32(fromAt + i + 12, true);
    target.setInt32(toAt + i, first, true);
    target.setInt32(toAt + i + 4, second, true);
    target.setInt32(toAt + i + 8, third, true);
    target.setInt32(toAt + i + 12, fourth, true);
  }
  for (; i + 4 < length; i += 4) target.setInt32(toAt + i, source.getInt32(fromAt + i, true), true);
  // The tail is copied as one word that overlaps the previous one, which is faster than up to three single bytes.
  if (length >= 4) return target.setInt32(toAt + length - 4, source.getInt32(fromAt + length - 4, true), true);
  for (; i < length; i++) target.setUint8(toAt + i, source.getUint8(fromAt + i));
}

/** Reads a big-endian long into a Number, which is exact below 2^53. */
export const getLong = (view: DataView, at: number): number => view.getInt32(at) * 2 ** 32 + view.getUint32(at + 4);

export function setLong(view: DataView, at: number, value: number): void {
  view.setInt32(at, Math.floor(value / 2 ** 32));
  view.setUint32(at + 4, value >>> 0);
}
