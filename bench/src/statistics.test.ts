import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Histogram, median } from './statistics.js';

test('the median is the middle value, or halfway between the two in the middle', () => {
  expect(median([100, 9, 20])).toBe(20);
  expect(median([100, 9, 20, 10])).toBe(15);
});

test('no figure comes from no measurement', () => {
  expect(() => median([])).toThrow('nothing was measured');
  expect(() => new Histogram().percentileMs(50)).toThrow('nothing was measured');
});

test('a percentile is within 1% or a microsecond of the exact one, and the worst is exact', () => {
  const durationMs = fc.double({ min: -3, max: 6, noNaN: true }).map((exponent) => 10 ** exponent);
  const property = fc.property(
    fc.array(durationMs, { minLength: 1, size: 'medium' }),
    fc.integer({ min: 1, max: 100 }),
    (values, percent) => {
      const histogram = new Histogram();
      for (const value of values) histogram.record(value);
      const exact = values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1]!;
      expect(Math.abs(histogram.percentileMs(percent) - exact)).toBeLessThanOrEqual(Math.max(exact / 100, 0.001));
      expect([histogram.count, histogram.maxMs]).toEqual([values.length, Math.max(...values)]);
    },
  );
  fc.assert(property, { seed: 1 });
});
