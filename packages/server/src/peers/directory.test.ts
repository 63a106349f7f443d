import { expect, test } from 'vitest';
import { loadConfig } from '../config/index.js';
import { parseMembers } from './directory.js';

// The leader parses these before it checks who asks. Work that grew with the square of the length would take minutes.
test('a reconfig item of white space and a carriage return is refused in one pass', () => {
  const { config } = loadConfig(undefined, {});
  expect(parseMembers(config, [`server.1=${' '.repeat(1_000_000)}x\rx`])).toBeUndefined();
  expect(parseMembers(config, ['server.1 = 127.0.0.1:1:2'])).toHaveLength(1);
});
