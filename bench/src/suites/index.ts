import { client } from './client.js';
import { delays } from './delays.js';
import { failover } from './failover.js';
import { recipes } from './recipes.js';
import { scale } from './scale.js';
import { soak } from './soak.js';
import { table } from './table.js';
import { tls } from './tls.js';
import { wide } from './wide.js';

export const SUITES = [table, delays, wide, client, recipes, tls, scale, failover, soak];
