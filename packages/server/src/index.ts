export { runServer } from './run.js';
