import { hostname } from 'node:os';
import { connect } from 'rookery';
import { dispatch, schedule, work } from './scheduler.js';

const [verb, seconds, payload] = process.argv.slice(2);
const open = () => connect(process.env['ROOKERY_SERVER'] ?? '127.0.0.1:2181', { reconnectAfterExpiration: true });

if (verb === 'add' && Number(seconds) >= 0 && payload !== undefined) {
  await using zk = await open();
  console.log(await schedule(zk, payload, Date.now() + Number(seconds) * 1000));
} else if (verb === 'run') {
  await using zk = await open();
  process.once('SIGINT', () => void zk.close());
  await Promise.all([
    dispatch(zk, `${hostname()}:${process.pid}`),
    work(zk, ({ id, payload }) => console.log(id, JSON.stringify(payload))),
  ]);
} else {
  console.error('Usage: main.js run | main.js add SECONDS PAYLOAD');
  process.exitCode = 2;
}
