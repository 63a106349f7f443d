import { createRequire } from 'node:module';
import { RookeryError } from 'rookery';
import { startEnsemble } from 'rookery/testing';

const require = createRequire(import.meta.url);

test('import and require give one copy', () => {
  expect(require('rookery').RookeryError).toBe(RookeryError);
  expect(require('rookery/testing').startEnsemble).toBe(startEnsemble);
});
