import { scale } from './scale.js';
import { soak } from './soak.js';
import { table } from './table.js';
import { wide } from './wide.js';

export const SUITES = [table, wide, scale, soak];
