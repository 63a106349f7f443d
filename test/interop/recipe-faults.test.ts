import { recipeFaults } from '../client/recipe-faults/index.js';
import { withEnsemble } from '../client/support/fixture.js';

recipeFaults(withEnsemble({ kind: 'apache' }));
