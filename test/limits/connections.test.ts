import { once } from 'node:events';
import { connect } from 'node:net';
import { type Member, requests, until } from '@rookery/harness';
import { expect, onTestFinished, test } from 'vitest';
import { ensembleForTest } from '../support/ensemble.js';

async function dial({ host, port }: Member) {
  const socket = connect({ host, port }).on('error', () => {});
  onTestFinished(() => void socket.destroy());
  const closed = new Promise((resolve) => socket.resume().once('close', resolve));
  await once(socket, 'connect');
  return { socket, closed };
}

const admitted = (member: Member) => until('a free connection', () => member.connect().catch(() => undefined));

test.each(['maxClientCnxns', 'maxCnxns'])(
  'a connection past %s is closed at once, until another has left',
  async (key) => {
    const member = (await ensembleForTest({ size: 1, settings: { [key]: 2 } })).member(1);
    const [staying, leaving] = [await admitted(member), await admitted(member)];
    await expect(member.connect()).rejects.toThrow(/closed/);
    await until('the warning', () => member.log().includes(`${key} is reached`));
    await staying.call(requests.exists('/'));
    leaving.drop();
    await (await admitted(member)).call(requests.exists('/'));
  },
);

test('a connection that does not finish its handshake in time is closed, and one with a session is not', async () => {
  const member = (await ensembleForTest({ size: 1, settings: { 'nio.sessionlessCnxnTimeout': 1000 } })).member(1);
  const client = await admitted(member);
  const [silent, partial] = [await dial(member), await dial(member)];
  partial.socket.write(Buffer.from('0000002d00', 'hex'));
  await Promise.all([silent.closed, partial.closed]);
  await until('the warning', () => member.log().includes('its handshake took too long'));
  await client.call(requests.exists('/'));
});
