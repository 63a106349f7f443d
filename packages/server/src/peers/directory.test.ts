import { expect, test } from 'vitest';
import { loadConfig } from '../config/index.js';
import { parseMembers } from './directory.js';

test('a reconfig item of white space and a carriage return is refused', () => {
  const { config } = loadConfig(undefined, {});
  expect(parseMembers(config, [`server.1=${' '.repeat(60_000)}x\rx`])).toBeUndefined();
  expect(parseMembers(config, ['server.1 = 127.0.0.1:1:2'])).toHaveLength(1);
});

test('the lines of a reconfig are refused past 64 KiB', () => {
  const { config } = loadConfig(undefined, {});
  const withAddresses = (count) => parseMembers(config, [`server.1=${Array(count).fill('127.0.0.1:1:2').join('|')}`]);
  expect(withAddresses(4000)).toHaveLength(1);
  expect(withAddresses(5000)).toBeUndefined();
});
