import { parentPort } from 'node:worker_threads';
import { Summary } from './summary.js';

// The shipped client makes an error for each refused request, and a summary shows no stack. Capturing them is costly.
Error.stackTraceLimit = 0;

parentPort!.on('message', ([firstSeed, count]: [number, number]) => {
  parentPort!.postMessage(Summary.of(firstSeed, count));
});
