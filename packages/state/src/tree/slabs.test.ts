import { expect, test } from 'vitest';
import { Slabs } from './slabs.js';

test('blocks of every size, allocated side by side, never overlap', () => {
  const slabs = new Slabs();
  const lengths = Array.from({ length: 1400 }, (_, i) => (i < 400 ? i + 1 : 400 + (i - 400) * 17));
  const blocks = lengths.map((length, i) => {
    const handle = slabs.allocate(length);
    const at = slabs.offset(handle, length);
    return slabs
      .bytes(handle, length)
      .buffer.subarray(at, at + length)
      .fill(i % 251);
  });
  expect(lengths.filter((length, i) => !blocks[i].equals(Buffer.alloc(length, i % 251)))).toEqual([]);
});

test('sizes step by 4 bytes up to 128, and then by an eighth of a power of two', () => {
  const slabs = new Slabs();
  const sizesWithin = (from, to) =>
    Array.from({ length: to - from + 1 }, (_, i) => from + i).filter((length) => !slabs.fits(length, length + 1));
  expect(sizesWithin(1, 12)).toEqual([4, 8, 12]);
  expect(sizesWithin(120, 290)).toEqual([120, 124, 128, 144, 160, 176, 192, 208, 224, 240, 256, 288]);
});
