import { once } from 'node:events';
import { connect } from 'node:net';
import { Ensemble, HOST, requests as zk, until } from '@rookery/harness';
import { AddWatchMode, CreateMode, hex } from '@rookery/protocol';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { socketBudget } from '../../packages/server/src/descriptors.js';
import { MAX_LISTED_ITEMS } from '../../packages/server/src/monitoring/listings.js';
import { AS_SUPER, command, get, metricsOf, SUPER_DIGEST, SUPER_LOGIN, withAdmin } from '../support/admin.js';
import { ensembleForTest } from '../support/ensemble.js';

async function clientOf(member) {
  const client = await member.connect();
  onTestFinished(() => client.close());
  return client;
}

test('members that share a machine and name no admin port all start, and listen only on loopback', async () => {
  const { members } = await ensembleForTest({ size: 2, settings: { 'admin.enableServer': undefined } });
  const logs = await until('each member to name the port', () => {
    const texts = members.map((member) => member.log());
    return texts.every((log) => log.includes('127.0.0.1:8080')) && texts;
  });
  expect(logs.filter((log) => log.includes('running with no admin server')).length).toBeGreaterThanOrEqual(1);
});

describe('a member with every word enabled', () => {
  let ensemble, member;
  beforeAll(async () => {
    ensemble = await Ensemble.start(await withAdmin(1));
    [member] = ensemble.members;
  });
  afterAll(() => ensemble.stop());

  test('opens its admin port before it loads its data', async () => {
    await until('the storage to open', () => member.log().includes('storage opened'));
    expect(member.log()).toMatch(/admin server listening.*storage opened/s);
  });

  test('a second member that asks for the same port stops, and says why', async () => {
    const other = await Ensemble.create(
      await withAdmin(1, { 'admin.serverPort': member.settings['admin.serverPort'] }),
    );
    onTestFinished(() => other.stop());
    other.members[0].start();
    expect(await other.members[0].exited).toBe(1);
    expect(other.logs()).toMatch(/admin requests on .*another process has that port/);
  });

  test('gives the same facts by word and by command', async () => {
    const client = await clientOf(member);
    const id = hex(client.session.sessionId);
    await client.call(zk.create('/mine', '', { mode: CreateMode.Ephemeral }));
    await client.call(zk.getData('/mine', true));

    expect(await member.ask('wchs')).toBe('1 connections watching 1 paths\nTotal watches:1\n');
    expect(await command(member, 'wchs')).toEqual({
      num_connections: 1,
      num_paths: 1,
      num_total_watches: 1,
      command: 'watch_summary',
      error: null,
    });
    expect(await member.ask('wchc')).toBe(`${id}\n\t/mine\n\n`);
    expect((await command(member, 'watches', AS_SUPER)).session_id_to_watched_paths).toEqual({ [id]: ['/mine'] });
    expect(await member.ask('wchp')).toBe(`/mine\n\t${id}\n\n`);
    expect((await command(member, 'wchp', AS_SUPER)).path_to_session_ids).toEqual({ '/mine': [id] });
    expect(await member.ask('dump')).toMatch(new RegExp(`1 expire at .*\n\t${id}\n[^]*\\(1\\):\n${id}:\n\t/mine\n$`));
    expect((await command(member, 'dump', AS_SUPER)).session_id_to_ephemeral_paths).toEqual({ [id]: ['/mine'] });
    expect(await member.ask('cons')).toMatch(new RegExp(`^ /${HOST}:${client.socket.localPort}\\[1\\].*,sid=${id},`));
    expect((await command(member, 'cons', AS_SUPER)).connections).toMatchObject([{ session_id: id }]);
    expect((await command(member, 'sessions', AS_SUPER)).sessions).toMatchObject([{ session: id, ephemerals: 1 }]);
    const { znode_count } = await command(member, 'monitor');
    expect(await member.ask('mntr')).toContain(`zk_znode_count\t${znode_count}\n`);
    expect(await member.ask('dirs')).toMatch(/^datadir_size: \d+\nlogdir_size: [1-9]\d*\n$/);
    expect(await command(member, 'configuration')).toMatchObject({ client_port: member.port });
  });

  test('answers every command that it lists', async () => {
    const { commands } = await command(member, '');
    expect(commands).toContain('zabstate');
    for (const name of commands)
      expect(await command(member, name, AS_SUPER)).toMatchObject({ command: name, error: null });
  });

  test('counts requests and times commits, and a reset of the statistics leaves the metrics alone', async () => {
    const client = await clientOf(member);
    const before = await metricsOf(member);
    await Promise.all(Array.from({ length: 50 }, () => client.call(zk.setData('/', 'x'))));
    expect((await command(member, 'srvr')).server_stats.packets_received).toBeGreaterThanOrEqual(50);
    expect(await member.ask('srst')).toBe('Server stats reset.\n');
    expect(await member.ask('crst')).toBe('Connection stats reset.\n');
    expect((await command(member, 'srvr')).server_stats.packets_received).toBeLessThan(50);
    expect((await command(member, 'cons', AS_SUPER)).connections[0].packets_received).toBeLessThan(50);

    const after = await metricsOf(member);
    const growth = (name) => after[name] - before[name];
    expect(growth('rookery_requests_total')).toBeGreaterThanOrEqual(50);
    expect(growth('rookery_commit_duration_seconds_count')).toBe(50);
    expect(growth('rookery_commit_duration_seconds_bucket{le="+Inf"}')).toBe(50);
    expect(growth('rookery_fsync_duration_seconds_sum')).toBeGreaterThan(0);
    await until('a sample', async () => (await metricsOf(member)).rookery_event_loop_delay_seconds_count > 0);
  });

  test("a client's text stays text, and a long listing is cut short and says so", async () => {
    const client = await clientOf(member);
    const watch = (path) => client.call(zk.addWatch(path, AddWatchMode.Persistent));
    await watch('/a\n0x1\u001b[2J\u009b');
    await watch('__proto__');
    expect(await member.ask('wchp')).toMatch(/^\/a\\u000a0x1\\u001b\[2J\\u009b\n/);
    const { body } = await get(member, '/commands/wchp', AS_SUPER);
    expect(body).not.toContain('\u009b');
    expect(Object.keys(JSON.parse(body).path_to_session_ids)).toEqual(['/a\n0x1\u001b[2J\u009b', '__proto__']);

    await Promise.all(Array.from({ length: MAX_LISTED_ITEMS }, (_, i) => watch(`/w${i}`)));
    expect(await member.ask('wchc')).toMatch(/\nTruncated: .*\n$/);
    expect((await command(member, 'wchp', AS_SUPER)).truncated).toBe(true);
  });

  test('idle connections do not keep a probe out', async () => {
    const idle = Array.from({ length: socketBudget(Infinity).admin + 1 }, () =>
      connect(member.settings['admin.serverPort'], HOST),
    );
    onTestFinished(() => idle.forEach((socket) => socket.destroy()));
    await Promise.any(idle.map((socket) => once(socket.resume(), 'close')));
    expect((await get(member, '/livez')).status).toBe(200);
  });

  test('a page that has pointed its own name here gets nothing, and no page can run a privileged command', async () => {
    const rebound = { host: 'pages.example:8080', ...AS_SUPER };
    for (const path of ['/', '/status.json', '/metrics', '/commands/conf', '/commands/dump'])
      expect((await get(member, path, rebound)).status, path).toBe(403);
    expect((await get(member, '/readyz', rebound)).status).toBe(200);
    for (const host of ['localhost:1', '[::1]:1']) expect((await get(member, '/metrics', { host })).status).toBe(200);
    for (const page of [{ origin: 'http://pages.example' }, { 'sec-fetch-site': 'cross-site' }])
      expect((await get(member, '/commands/srst', { ...page, ...AS_SUPER })).status).toBe(403);
    expect((await get(member, '/commands/srst', { origin: 'http://pages.example' }, 'OPTIONS')).status).toBe(405);
    expect((await get(member, '/page/../admin-server.js')).status).toBe(404);
  });
});

test('X4: by default, costly words are off, privilege needs the super user itself, and no secret is logged', async () => {
  const { members } = await ensembleForTest(await withAdmin(1, { '4lw.commands.whitelist': undefined }));
  const [member] = members;
  const client = await clientOf(member);
  await client.call(zk.create('/private-path', 'private-data', { mode: CreateMode.Ephemeral }));
  await client.call(zk.getData('/private-path', true));

  for (const word of ['wchp', 'wchc', 'dump', 'cons', 'stat', 'srst', 'crst'])
    expect(await member.ask(word)).toMatch(/not in the whitelist/);

  // The root's ACL grants everyone everything, which must count for nothing here.
  const forwarded = { 'x-forwarded-for': '192.0.2.7' };
  const attempts = [
    [401, forwarded],
    [401, { authorization: 'ip', ...forwarded }],
    [401, { authorization: `Basic ${Buffer.from(SUPER_LOGIN).toString('base64')}` }],
    [403, { authorization: 'digest super:wrong-password' }],
    [403, { authorization: `digest ${SUPER_DIGEST}` }],
  ];
  const privileged = [
    'stats',
    'connections',
    'dump',
    'watches',
    'watches_by_path',
    'sessions',
    'stat_reset',
    'connection_stat_reset',
  ];
  for (const name of privileged) {
    for (const [status, headers] of attempts)
      expect((await get(member, `/commands/${name}`, headers)).status, name).toBe(status);
    expect((await get(member, `/commands/${name}`, AS_SUPER)).status).toBe(200);
  }
  for (const name of ['snapshot', 'restore']) {
    expect((await command(member, name, AS_SUPER)).error).toMatch(/Unknown command/);
    expect((await get(member, `/commands/${name}`, AS_SUPER, 'POST')).status).toBe(405);
  }

  const { commands } = await command(member, '');
  const open = ['/', '/status.json', '/metrics', ...commands.map((name) => `/commands/${name}`)];
  const shown = (await Promise.all(open.map(async (path) => (await get(member, path)).body))).join('');
  const secrets = ['private-', SUPER_DIGEST.slice('super:'.length), 'cret word', 'wrong-password'];
  for (const hidden of [...secrets, hex(client.session.sessionId), `${HOST}:${client.socket.localPort}`])
    expect(shown).not.toContain(hidden);
  await until('the warning', () => /"client":"127\.0\.0\.1:\d+".*refused an admin command/.test(member.log()));
  // Lines are written in order, so all the earlier ones are in the file once this signal's is.
  member.signal('SIGHUP');
  await until('the last line', () => member.log().includes('SIGHUP'));
  for (const hidden of [...secrets, '192.0.2.7']) expect(member.log()).not.toContain(hidden);
});
