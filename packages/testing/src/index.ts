export { type Ensemble, type MemberName, startEnsemble } from './ensemble.js';
export type { EnsembleOptions } from './options.js';
