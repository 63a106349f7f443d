import { describe } from 'vitest';
import { wrongArguments } from './arguments.js';
import { debugging } from './debugging.js';
import { feeds } from './feeds.js';
import { mirrors } from './mirrors.js';
import { sharedSuite } from './shared/index.js';
import { withEnsemble } from './support/fixture.js';

const test = withEnsemble({ kind: 'rookery' });

sharedSuite(test, 'rookery');
describe.concurrent('feeds', () => feeds(test));
describe.concurrent('mirrors', () => mirrors(test));
describe.concurrent('arguments', () => wrongArguments(test));
describe.concurrent('debugging', () => debugging(test));
