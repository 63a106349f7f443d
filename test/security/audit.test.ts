import { createHash } from 'node:crypto';
import { requests, until } from '@rookery/harness';
import { Code, CreateMode, hex } from '@rookery/protocol';
import { extensions } from '@rookery/sim';
import { expect, test } from 'vitest';
import { ensembleForTest } from '../support/ensemble.js';
import { only } from './support.js';

test('the audit log has who, what and the result of writes and sessions, and no secret or data', async () => {
  const settings = { 'audit.enable': true, 'rookery.logLevel': 'error', minSessionTimeout: 200 };
  const member = (await ensembleForTest({ size: 1, settings })).member(1);
  const hash = createHash('sha1').update('ann:hunter2').digest('base64');
  const client = await member.connect({ timeoutMs: 30_000 });
  for (const request of [
    requests.auth('digest', 'ann:hunter2'),
    requests.auth('digest', 'hunter2'),
    requests.create('/j-', 'payload', { mode: CreateMode.PersistentSequential, acl: only('digest', `ann:${hash}`) }),
    requests.getData('/j-0000000000'),
    requests.sync('/'),
    requests.setData('/no\nnode', 'payload'),
    requests.multi([requests.create2('/a'), requests.setData('/a', 'payload'), requests.create('/b')]),
    requests.multi([requests.remove('/a'), requests.check('/b', 7)]),
  ]) {
    await client.send(request);
  }
  await client.close();
  (await member.connect({ timeoutMs: 200 }).catch(() => undefined))?.drop();
  await until('an expiry', () => member.log().includes('expireSession'));

  const records = member
    .log()
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(records.map(({ operation, znode, result, error }) => [operation, znode, error ?? result])).toEqual([
    ['openSession', undefined, 'success'],
    ['authenticate', undefined, 'success'],
    ['authenticate', undefined, 'success'],
    ['create', '/j-0000000000', 'success'],
    ['setData', '/no\nnode', 'BadArguments'],
    ['create', '/a', 'success'],
    ['setData', '/a', 'success'],
    ['create', '/b', 'success'],
    ['delete', '/a', 'RuntimeInconsistency'],
    ['check', '/b', 'BadVersion'],
    ['closeSession', undefined, 'success'],
    ['openSession', undefined, 'success'],
    ['expireSession', undefined, 'success'],
  ]);
  expect(records[3]).toMatchObject({
    msg: 'audit',
    session: hex(client.session.sessionId),
    ip: '127.0.0.1',
    user: ['digest:ann', 'digest:'],
    znodeType: 'PersistentSequential',
    acl: only('digest', 'ann:x'),
  });
  for (const secret of ['hunter2', hash, 'payload']) expect(member.log()).not.toContain(secret);
});

test('a request id that is used again for another kind of write does not stop an audited member', async () => {
  const settings = { 'audit.enable': true, 'rookery.logLevel': 'error' };
  const member = (await ensembleForTest({ size: 1, settings })).member(1);
  const client = await member.connect({ timeoutMs: 30_000 });
  await client.call(requests.create('/a'));
  await client.call(extensions.once(1, 0, requests.remove('/a')));
  // It gets the delete's reply, which has no path in it.
  await client.call(extensions.once(1, 0, { ...requests.create('/b'), read: () => undefined }));
  expect((await client.send(requests.exists('/b'))).code).toBe(Code.NoNode);
  await until('its record', () => /"znode":"\/b".*"result":"unknown"/.test(member.log()));
});

test('a long list of identities is logged once for a multi, and not for each step', async () => {
  const member = (await ensembleForTest({ size: 1, settings: { 'audit.enable': true } })).member(1);
  const client = await member.connect({ timeoutMs: 30_000 });
  const name = 'n'.repeat(16_000);
  await client.call(requests.auth('digest', `${name}:word`));
  await client.call(requests.multi(Array.from({ length: 100 }, () => requests.check('/'))));
  await client.close();
  await until('the last line', () => member.log().includes('closeSession'));
  const steps = member
    .log()
    .split('\n')
    .filter((line) => line.includes('inMulti'));
  expect(steps.map((line) => line.includes(name))).toEqual([true, ...Array(99).fill(false)]);
});

test('a member with no quorum logs the read-only sessions that it opens and resumes', async () => {
  const ensemble = await ensembleForTest({ size: 2, settings: { 'audit.enable': true, 'readonlymode.enabled': true } });
  const member = ensemble.member(1);
  await ensemble.member(2).kill();
  await until('read-only mode', async () => (await member.ask('isro')) === 'ro');
  const client = await member.connect({ readOnly: true });
  (await client.resume(member.port, { readOnly: true })).drop();
  for (const operation of ['openSession', 'resumeSession']) {
    const record = new RegExp(`"session":"${hex(client.session.sessionId)}".*"operation":"${operation}"`);
    const line = await until(operation, () =>
      member
        .log()
        .split('\n')
        .find((each) => record.test(each)),
    );
    expect(JSON.parse(line)).toMatchObject({ ip: '127.0.0.1', result: 'success' });
  }
});
