import { Ensemble, requests as zk, ROOKERY_BIN, until } from '@rookery/harness';
import { Code, CreateMode, Op } from '@rookery/protocol';
import { expect, onTestFinished, test } from 'vitest';
import { RECONFIG, threeOf } from './support/growing.js';
import { run } from './support/program.js';

async function superUser(member) {
  const client = await member.connect();
  await client.call(zk.auth('digest', 'super:secret'));
  return client;
}

const idsIn = ({ data }) => [...String(data).matchAll(/^server\.(\d+)=/gm)].map(([, id]) => Number(id));
const moveLeader = (id) =>
  zk.raw(
    Op.MoveLeader,
    (writer) => writer.int(id),
    () => undefined,
  );

/** Keeps sequential creates in flight on one connection, which must never drop. */
function load(client) {
  const acknowledged: string[] = [];
  let running = true;
  const lanes = Array.from({ length: 4 }, async () => {
    while (running) {
      const { path } = await client.call(zk.create('/jobs/j-', '', { mode: CreateMode.PersistentSequential }));
      acknowledged.push(path.slice('/jobs/'.length));
    }
  });
  return async () => {
    running = false;
    await Promise.all(lanes);
    return acknowledged.sort();
  };
}

/** A busy machine can make a member look behind for a moment. */
const eventually = (client, request) =>
  until('the change to be taken', async () => {
    const reply = await client.send(request);
    expect([Code.Ok, Code.NewConfigNoQuorum]).toContain(reply.code);
    return reply.code === Code.Ok && reply;
  });

test('an ensemble goes from 3 to 5 to 3 under load, its first leader removed, and loses nothing', async () => {
  const { ensemble, lines } = await threeOf(5, RECONFIG);
  const firstLeader = await ensemble.leader();
  const [staying, leaving] = await ensemble.followers();
  const writer = await staying.connect();
  const admin = await superUser(staying);
  await writer.call(zk.create('/jobs'));
  await writer.call(zk.create('/alive', '', { mode: CreateMode.Ephemeral }));
  const finish = load(writer);

  const joining = zk.reconfig(lines.slice(3).join(','));
  expect((await admin.send(joining)).code).toBe(Code.NewConfigNoQuorum);
  await ensemble.startAll();
  expect(idsIn((await eventually(admin, joining)).value)).toEqual([1, 2, 3, 4, 5]);
  const shrunk = await eventually(admin, zk.reconfig('', `${firstLeader.id},${leaving.id}`));
  expect(idsIn(shrunk.value)).toEqual([staying.id, 4, 5]);
  await admin.call(zk.sync('/'));
  await Promise.all([firstLeader.kill(), leaving.kill()]);
  await admin.call(zk.sync('/'));
  const acknowledged = await finish();

  // The files still list the old members: the stored list must win.
  await ensemble.killAll();
  const left = [staying, ensemble.member(4), ensemble.member(5)];
  for (const member of left.slice(0, 2)) member.start();
  await ensemble.waitServing();
  const resumed = await writer.resume(left[1].port);
  expect(resumed.session.sessionId).toBe(writer.session.sessionId);
  expect(await resumed.call(zk.getEphemerals('/'))).toEqual(['/alive']);
  expect(acknowledged.length).toBeGreaterThan(0);
  expect((await resumed.call(zk.getChildren('/jobs'))).sort()).toEqual(acknowledged);
});

test('reconfig checks its input, version and caller, and leadership moves on request', async () => {
  const { ensemble } = await threeOf(3, RECONFIG);
  const [follower] = await ensemble.followers();
  const [user, admin] = [await follower.connect(), await superUser(follower)];
  const codeOf = async (client, request) => (await client.send(request)).code;
  const own = ensemble.member(1).settings['server.1'];

  expect(await codeOf(user, zk.reconfig('', '3'))).toBe(Code.NoAuth);
  expect(await codeOf(user, moveLeader(follower.id))).toBe(Code.NoAuth);
  expect(await codeOf(admin, zk.reconfig('', '3', '', 7))).toBe(Code.BadVersion);
  expect(await codeOf(admin, moveLeader(9))).toBe(Code.BadArguments);
  for (const bad of [
    zk.reconfig('nonsense'),
    zk.reconfig('', 'x'),
    zk.reconfig('', '2,3'),
    zk.reconfig(`server.4=${own}:observer`),
    zk.reconfig('server.4=member.invalid:2888:3888:observer'),
  ]) {
    expect(await codeOf(admin, bad)).toBe(Code.BadArguments);
  }

  await eventually(admin, moveLeader(follower.id));
  await until('the move', async () => (await follower.mode()) === 'leader');
  await user.call(zk.getData('/zookeeper/config', true));
  const whole = [1, 2, 3].map(
    (id) => `server.${id}=${follower.settings[`server.${id}`]}${id === follower.id ? ':observer' : ''}`,
  );
  await eventually(admin, zk.reconfig('', '', whole.join(',')));
  await until('the leader to become an observer', async () => (await follower.mode()) === 'observer');
  await user.call(zk.sync('/'));
  expect(user.events.map(({ path }) => path)).toEqual(['/zookeeper/config']);
});

test('O3: with reconfig off, an ensemble grows by rolling restart', async () => {
  const { ensemble, lines } = await threeOf(4);
  await ensemble.startAll();
  const client = await ensemble.member(4).connect();
  expect((await client.send(zk.reconfig(lines[3]))).code).toBe(Code.ReconfigDisabled);
  await client.call(zk.create('/jobs'));
  const finish = load(client);
  for (const member of ensemble.members.slice(0, 3)) {
    member.settings['server.4'] = ensemble.member(4).settings['server.4'];
    await member.restart('SIGTERM');
    await ensemble.waitServing();
  }
  const acknowledged = await finish();
  expect((await client.call(zk.getChildren('/jobs'))).sort()).toEqual(acknowledged);
  expect(idsIn(await client.call(zk.getData('/zookeeper/config')))).toEqual([1, 2, 3, 4]);
});

test('an observer serves but makes no quorum, and a member without one serves only reads', async () => {
  const ensemble = await Ensemble.create({ size: 3, settings: { 'readonlymode.enabled': true } });
  onTestFinished(() => ensemble.stop());
  for (const { settings } of ensemble.members) settings['server.3'] = `${settings['server.3']}:observer`;
  await ensemble.startAll();
  const [first, second, observer] = ensemble.members;
  expect(await observer.mode()).toBe('observer');
  const client = await observer.connect({ readOnly: true });
  await client.call(zk.create('/kept', 'value'));

  await second.kill();
  await client.closed;
  await until(
    'read-only mode',
    async () => (await observer.ask('isro')) === 'ro' && (await first.ask('isro')) === 'ro',
  );
  await expect(observer.connect({ readOnly: false })).rejects.toThrow();
  const resumed = await client.resume(observer.port, { readOnly: true });
  const stranger = await observer.connect({ readOnly: true });
  expect(resumed.session).toMatchObject({ sessionId: client.session.sessionId, readOnly: true });
  expect(String((await stranger.call(zk.getData('/kept'))).data)).toBe('value');
  expect((await resumed.send(zk.create('/refused'))).code).toBe(Code.NotReadOnly);
  expect((await resumed.send(zk.sync('/'))).code).toBe(Code.NotReadOnly);

  second.start();
  await Promise.all([resumed.closed, stranger.closed]);
  await until('a quorum', async () => (await observer.ask('isro')) === 'rw');
  expect((await stranger.resume(observer.port)).session.timeoutMs).toBe(0);
  expect((await resumed.resume(observer.port)).session).toMatchObject({
    sessionId: client.session.sessionId,
    readOnly: false,
  });
});

test('the members command adds, lists and removes members, and moves leadership', async () => {
  const { ensemble, lines } = await threeOf(4, RECONFIG);
  const env = { ...process.env, ROOKERY_SERVER: ensemble.member(1).address, ROOKERY_AUTH: 'digest:super:secret' };
  const members = (...words) => run(ROOKERY_BIN, ['members', ...words], { env });
  const ids = ({ output }) => JSON.parse(output).members.map(({ id }) => id);

  expect(await members('add', lines[3], '--wait', '0')).toEqual({
    code: 1,
    output: expect.stringMatching(/nothing was changed/),
  });
  ensemble.member(4).start();
  expect(ids(await members('add', lines[3], '--json'))).toEqual([1, 2, 3, 4]);
  expect(await members('lead', '4')).toEqual({ code: 0, output: 'member 4 leads\n' });
  expect((await ensemble.leader()).id).toBe(4);
  expect(await members('remove', '9')).toEqual({ code: 1, output: 'rookery: there is no member 9\n' });
  expect(ids(await members('remove', '4', '--json'))).toEqual([1, 2, 3]);
  expect((await members('list')).output).toMatch(
    /^ID +ROLE.*\n1 +participant +127.0.0.1:\d+:\d+ +-\n2.*\n3.*\nversion \w+\n$/,
  );
});
