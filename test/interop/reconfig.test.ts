import { test } from 'vitest';
import { RECONFIG, threeOf } from '../support/growing.js';
import { Program } from '../support/program.js';

test("Apache's Java client adds a member and removes the leader, through zkCli", async () => {
  const { ensemble, lines } = await threeOf(4, RECONFIG);
  await ensemble.startAll();
  const leader = await ensemble.leader();
  const cli = new Program('/usr/share/zookeeper/bin/zkCli.sh', ['-server', ensemble.member(4).address], {
    env: { ...process.env, CLIENT_JVMFLAGS: '-XX:TieredStopAtLevel=1' },
  });
  await cli.sees(/state:SyncConnected/);
  cli.type('addauth digest super:secret');
  await cli.answers('config', /server\.3=.*:participant\nversion=0\n/);
  await cli.answers(`reconfig -add ${lines[3]}`, /Committed new configuration:\n(server\.\d=.*\n){4}version=\w{9}\n/);
  await cli.answers(`reconfig -remove ${leader.id} -v 1`, /version No is not valid/);
  await cli.answers(`reconfig -remove ${leader.id}`, /Committed new configuration:\n(server\.\d=.*\n){3}version=/);
  await cli.answers('sync /', /Sync is OK/);
  await leader.kill();
  await cli.answers('create /after x', /Created \/after\n/);
});
