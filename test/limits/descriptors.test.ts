import { randomBytes } from 'node:crypto';
import { connect } from 'node:net';
import { claimPorts, Ensemble, requests as zk, until } from '@rookery/harness';
import { expect, onTestFinished, test } from 'vitest';

const limitedTo = (files) => () => ['sh', '-c', `ulimit -n ${files} && exec "$@"`, 'sh'];

test('callers on every port cannot take the descriptors that storage and peers need', async () => {
  const adminPort = await claimPorts(2);
  const settings = (id) => ({ 'admin.enableServer': true, 'admin.serverPort': adminPort + id - 1 });
  const ensemble = await Ensemble.start({ size: 2, settings, wrapper: limitedTo(256) });
  onTestFinished(() => ensemble.stop());
  const [crowded, other] = ensemble.members;
  const writer = await crowded.connect({ timeoutMs: 40_000 });
  await writer.call(zk.create('/v'));

  const sessions = await Promise.allSettled(Array.from({ length: 300 }, () => crowded.connect({ timeoutMs: 40_000 })));
  const idle = [crowded.peerPort, adminPort].flatMap((port) =>
    Array.from({ length: 200 }, () => connect(port, crowded.host).on('error', () => {})),
  );
  onTestFinished(() => idle.forEach((socket) => socket.destroy()));
  expect(sessions.filter(({ status }) => status === 'fulfilled').length).toBeGreaterThan(64);
  await until('the warning', () => /the limit of 256 open files leaves room for \d+ clients/.test(crowded.log()));

  // Enough for several new segments and a snapshot.
  for (let i = 0; i < 180; i++) await writer.call(zk.setData('/v', randomBytes(500_000)));
  await other.restart();
  await until('the members to link again', () => other.mode());
  await writer.call(zk.create('/after'));
});

test('a limit that leaves no room for clients is refused by name', async () => {
  const ensemble = await Ensemble.create({ size: 1, wrapper: limitedTo(128) });
  onTestFinished(() => ensemble.stop());
  ensemble.member(1).start();
  expect(await ensemble.member(1).exited).toBe(1);
  expect(ensemble.member(1).log()).toMatch(/the limit on open files is 128, and a member needs \d+/);
});
