import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { get, withAdmin } from '../support/admin.js';
import { Authority, storeSettings } from '../support/certificates.js';
import { ensembleForTest, folderForTest } from '../support/ensemble.js';
import { Program, run } from '../support/program.js';

const RULES = join(import.meta.dirname, '../../deploy/monitoring/alerts.yml');
const rules = readFileSync(RULES, 'utf8');

const member = (name, labels = '') => `${name}{job="rookery",instance="a"${labels}}`;
const slow = (name, share) => ({
  [member(`${name}_bucket`, ',le="0.01"')]: `0+${1000 - share}x20`,
  [member(`${name}_bucket`, ',le="1"')]: '0+1000x20',
  [member(`${name}_bucket`, ',le="+Inf"')]: '0+1000x20',
});

const DAY_SECONDS = 86_400;
const CERTIFICATE = member('rookery_certificate_expiry_seconds', ',port="peers"');

/** Twenty minutes of samples, a minute apart. Time starts at 0. */
const HEALTHY = {
  [member('up')]: '1+0x20',
  [member('rookery_ready')]: '1+0x20',
  [member('rookery_peer_up', ',member="2"')]: '1+0x20',
  [member('rookery_elections_total')]: '1+0x9 3+0x10',
  [member('rookery_follower_lag_txns', ',member="2"')]: '900+0x20',
  [member('rookery_fsync_pending_seconds')]: '0.002+0x20',
  [member('rookery_event_loop_delay_seconds_sum')]: '0+1x20',
  [member('rookery_sessions_ended_total', ',reason="expired"')]: '0+1x20',
  [member('rookery_tree_bytes')]: '790+0x20',
  [member('rookery_disk_capacity_bytes')]: '1000+0x20',
  [CERTIFICATE]: `${15 * DAY_SECONDS}+0x20`,
  ...slow('rookery_fsync_duration_seconds', 1),
  ...slow('rookery_commit_duration_seconds', 1),
};

const SCENES: [firing: string[], changes: Record<string, string>][] = [
  [[], {}],
  [['MemberDown'], { 'up{job="rookery",instance="b"}': '0+0x20' }],
  [['MemberDown', 'NoQuorum'], { [member('up')]: '0+0x20', [member('rookery_ready')]: '1 stale' }],
  [['MemberNotReady', 'NoQuorum'], { [member('rookery_ready')]: '0+0x20' }],
  [['PeerUnreachable'], { [member('rookery_peer_up', ',member="2"')]: '0+0x20' }],
  [['FrequentElections'], { [member('rookery_elections_total')]: '1+1x20' }],
  [['FollowerLagging'], { [member('rookery_follower_lag_txns', ',member="2"')]: '0+50000x20' }],
  [['DiskStalled'], { [member('rookery_fsync_pending_seconds')]: '0+60x20' }],
  [['SlowFsync'], slow('rookery_fsync_duration_seconds', 100)],
  [['SlowCommits'], slow('rookery_commit_duration_seconds', 100)],
  [['EventLoopBlocked'], { [member('rookery_event_loop_delay_seconds_sum')]: '0+45x20' }],
  [['SessionsExpiring'], { [member('rookery_sessions_ended_total', ',reason="expired"')]: '0+10x20' }],
  [['TreeNearCapacity'], { [member('rookery_tree_bytes')]: '810+0x20' }],
  [['TreeNearCapacity'], { [member('rookery_disk_capacity_bytes')]: '1000-50x20' }],
  [['CertificateExpiring'], { [CERTIFICATE]: `${13 * DAY_SECONDS}+0x20` }],
  [['CertificateExpiring'], { [CERTIFICATE]: '60+0x20' }],
];

test('promtool accepts the rules, and each fires on its own trouble and on no other', async () => {
  expect(await run('promtool', ['check', 'rules', RULES])).toMatchObject({ code: 0 });
  const names = [...rules.matchAll(/alert: Rookery(\w+)/g)].map(([, name]) => name);
  expect(new Set(SCENES.flatMap(([firing]) => firing))).toEqual(new Set(names));

  const tests = SCENES.map(([firing, changes]) => ({
    interval: '1m',
    input_series: Object.entries({ ...HEALTHY, ...changes }).map(([series, values]) => ({ series, values })),
    promql_expr_test: [
      {
        expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
        eval_time: '20m',
        exp_samples: firing.map((name) => ({ labels: `{alertname="Rookery${name}"}`, value: 1 })),
      },
    ],
  }));
  const file = join(folderForTest(), 'scenes.yml');
  writeFileSync(file, JSON.stringify({ rule_files: [RULES], tests }));
  expect(await run('promtool', ['test', 'rules', file])).toEqual({
    code: 0,
    output: expect.stringContaining('SUCCESS'),
  });
});

test("promtool accepts a leader's metrics, which the manual lists, and which hold all that the rules use", async () => {
  const stores = storeSettings(folderForTest(), 'ssl', new Authority('root').issue('member', ['127.0.0.1']));
  const ensemble = await ensembleForTest(await withAdmin(3, { ...stores, 'client.portUnification': true }));
  const { body } = await get(await ensemble.leader(), '/metrics');
  const check = new Program('promtool', ['check', 'metrics']);
  check.child.stdin!.end(body);
  expect({ code: await check.ended, output: check.output }).toEqual({ code: 0, output: '' });

  for (const [name] of rules.matchAll(/rookery_\w+/g)) expect(body).toMatch(new RegExp(`^${name}[ {]`, 'm'));
  const manual = readFileSync(join(import.meta.dirname, '../../docs/operations.md'), 'utf8');
  for (const [, name] of body.matchAll(/^# TYPE (\w+)/gm)) expect(manual).toMatch(new RegExp(`\`${name}[\`{]`));
});
