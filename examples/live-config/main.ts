import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { connect } from 'rookery';
import { serveConfig, setConfig } from './live-config.js';

const [verb, first, second] = process.argv.slice(2);
const open = () => connect(process.env['ROOKERY_SERVER'] ?? '127.0.0.1:2181', { reconnectAfterExpiration: true });

if (verb === 'set' && first !== undefined && second !== undefined) {
  await using zk = await open();
  await setConfig(zk, { [first]: second });
} else if (verb === 'serve' && first !== undefined) {
  await using zk = await open();
  await using server = await serveConfig(zk, Number(first));
  console.log(`Serving on http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
  await once(process, 'SIGINT');
} else {
  console.error('Usage: main.js serve PORT | main.js set KEY VALUE');
  process.exitCode = 2;
}
