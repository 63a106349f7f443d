import { requests } from '@rookery/harness';
import { expect, test } from 'vitest';
import { Program } from '../support/program.js';
import { CHROOT, dataAt, inspect, killLeader, stage } from './stage.js';

test('the C client moves off a killed leader with its session, ephemeral and watch', async () => {
  const { ensemble, hosts } = await stage();
  // This shell tries its hosts in order, so it is connected to the leader.
  const cli = new Program('/usr/lib/zookeeper/bin/cli_mt', ['-h', hosts]);
  const [, sessionId] = await cli.sees(/Got a new session id: (0x\w+)\n/);
  await cli.answers('create /a', /name = \/a\n/);
  await cli.answers('create /a', /\[\/a\]: rc = -110\n/);
  await cli.answers('create2 +s /a/s-', /name = \S*\/a\/s-0000000000\n[^]*version=0/);
  await cli.answers('create +e /owned', /name = \/owned\n/);
  await cli.answers('create2 +c /box', /\[\/box\]: rc = 0\n/);
  await cli.answers('create2 +t=600000 /ttl', /\[\/ttl\]: rc = 0\n/);
  await cli.answers('delete /a', /\/a: rc = -111\n/);
  await cli.answers('ls2 /a', /\/a: rc = 0\n\ts-0000000000\n/);
  await cli.answers('get /a', /value_len = 3\nnew\n/);

  await killLeader(ensemble);
  await cli.sees(/SESSION_EVENT state = CONNECTED_STATE/);
  await cli.answers('set /a second', /CHANGED_EVENT state = CONNECTED_STATE for path \/a\n[^]*version=1/);
  await cli.answers('delete /a/s-0000000000', /CHILD_EVENT state = CONNECTED_STATE for path \/a\n/);
  await cli.answers('sync /a', /\[\/a\]: rc = 0\n/);
  expect(await dataAt(ensemble, `${CHROOT}/a`)).toBe('second');
  const owned = await inspect(ensemble, requests.exists(`${CHROOT}/owned`));
  expect(owned.value?.ephemeralOwner).toBe(BigInt.asIntN(64, BigInt(sessionId!)));

  cli.type('quit');
  expect(await cli.ended).toBe(0);
  expect(await dataAt(ensemble, `${CHROOT}/owned`)).toBeUndefined();
});
