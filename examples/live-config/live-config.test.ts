import type { AddressInfo } from 'node:net';
import { connect } from 'rookery';
import { startEnsemble } from 'rookery/testing';
import { expect, test } from 'vitest';
import { serveConfig, setConfig } from './live-config.js';

test('the service follows changes, serves through an outage and says so, and outlasts its session', async () => {
  await using ensemble = await startEnsemble();
  await using zk = await connect(ensemble.connectString, { reconnectAfterExpiration: true });
  await using admin = await connect(ensemble.connectString);
  await using server = await serveConfig(zk, 0);
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  const served = () => expect.poll(async () => (await fetch(url)).json(), { timeout: 30_000 });
  await served().toEqual({ config: {}, isStale: false });

  await Promise.all([setConfig(admin, { colour: 'red' }), setConfig(zk, { limit: '5' })]);
  await served().toEqual({ config: { colour: 'red', limit: '5' }, isStale: false });

  await ensemble.kill(1);
  await served().toEqual({ config: { colour: 'red', limit: '5' }, isStale: true });

  await ensemble.restart(1);
  await ensemble.expire(zk.session.id);
  await setConfig(admin, { colour: 'blue' });
  await served().toEqual({ config: { colour: 'blue', limit: '5' }, isStale: false });
});
