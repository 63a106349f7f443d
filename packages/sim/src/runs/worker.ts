import { parentPort } from 'node:worker_threads';
import { Summary } from './summary.js';

parentPort!.on('message', ([firstSeed, count]: [number, number]) => {
  parentPort!.postMessage(Summary.of(firstSeed, count));
});
