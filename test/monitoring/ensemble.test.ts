import { requests as zk, ROOKERY_BIN, until } from '@rookery/harness';
import { AddWatchMode, CreateMode, hex } from '@rookery/protocol';
import { expect, onTestFinished, test } from 'vitest';
import { command, get, metricsOf, SUPER_LOGIN, withAdmin } from '../support/admin.js';
import { ensembleForTest } from '../support/ensemble.js';
import { run } from '../support/program.js';

test('sessions, watches, metrics and probes follow an ensemble as it loses its members', async () => {
  const ensemble = await ensembleForTest(await withAdmin(3, { minSessionTimeout: 2000 }));
  const leader = await ensemble.leader();
  const [one, other] = await ensemble.followers();
  const rookery = (words, server = ensemble.connectString, login = SUPER_LOGIN) =>
    run(process.execPath, [ROOKERY_BIN, ...words, '--server', server, '--auth', `digest:${login}`]);

  const holder = await one.connect({ timeoutMs: 40_000 });
  onTestFinished(() => holder.drop());
  await holder.call(zk.create('/lock', '', { mode: CreateMode.Ephemeral }));
  await holder.call(zk.addWatch('/', AddWatchMode.PersistentRecursive));
  const [id, address] = [hex(holder.session.sessionId), `${one.host}:${holder.socket.localPort}`];
  const vanished = await until('a short session', () => other.connect({ timeoutMs: 2000 }).catch(() => undefined));
  vanished.drop();
  await until('an expiry', async () => (await metricsOf(other)).rookery_sessions === 1);
  expect((await metricsOf(other))['rookery_sessions_ended_total{reason="expired"}']).toBeGreaterThan(0);

  const { sessions, ended, notAsked } = JSON.parse((await rookery(['sessions', '--json'])).output);
  expect(notAsked).toEqual([]);
  expect(sessions).toMatchObject([
    { session: id, member: one.id, address, ephemerals: 1, watches: 1, connected: true },
  ]);
  expect(sessions[0].leftMs).toBeGreaterThan(0);
  expect(ended[0]).toMatchObject({
    session: hex(vanished.session.sessionId),
    member: other.id,
    reason: 'expired',
    connected: false,
  });
  expect(ended[0].lastHeardAt).toBeLessThan(ended[0].endedAt);

  const detail = await rookery(['sessions', id]);
  expect(detail.output).toMatch(
    new RegExp(`${id} +${one.id} +${address} +40.0s [^]*\n/lock\n[^]* recursive +sent +/\n$`),
  );
  const partial = await rookery(['watches', '/lock'], `${leader.address},${one.address}`);
  expect(partial.output).toMatch(new RegExp(`${id} +${one.id} +${address} +recursive`));
  expect(partial.output).toContain(`no answer from member ${other.id}`);
  expect(partial.code).toBe(1);
  expect(await rookery(['sessions'], one.address, 'super:guess')).toEqual({
    code: 5,
    output: expect.stringMatching(/^rookery: only the super user/),
  });

  const lagOf = `rookery_follower_lag_txns{member="${one.id}"}`;
  await until('no lag', async () => (await metricsOf(await ensemble.leader()))[lagOf] === 0);
  expect((await get(one, '/readyz')).status).toBe(200);
  const { rookery_elections_total: elections } = await metricsOf(one);
  await leader.kill();
  await ensemble.waitServing();
  expect(await metricsOf(one)).toMatchObject({ [`rookery_peer_up{member="${leader.id}"}`]: 0, rookery_has_leader: 1 });
  expect((await metricsOf(one)).rookery_elections_total).toBeGreaterThan(elections);

  await other.kill();
  await until('the last member to be unready', async () => (await get(one, '/readyz')).status === 503);
  expect((await get(one, '/livez')).status).toBe(200);
  expect(await metricsOf(one)).toMatchObject({ rookery_ready: 0, 'rookery_role{role="electing"}': 1 });
  expect((await command(one, 'monitor')).error).toMatch(/not currently serving/);
});
