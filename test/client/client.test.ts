import { describe } from 'vitest';
import { feeds } from './feeds.js';
import { sharedSuite } from './shared/index.js';
import { withEnsemble } from './support/fixture.js';

const test = withEnsemble({ kind: 'rookery' });

sharedSuite(test, 'rookery');
describe.concurrent('feeds', () => feeds(test));
