import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { claimPorts, type EnsembleOptions, HOST, spawnTethered, tempFolder } from '@rookery/harness';
import { runFor } from '../load/load.js';
import { APACHE_FASTEST, type Setup, withApacheFlags } from '../setups.js';
import { APACHE, lower, type Scenario, type Suite } from '../suite.js';
import { BRIEF, mix, throughput, timingOf } from './throughput.js';

const SOURCES = join(import.meta.dirname, '../../delays');
const IDS = [1, 2, 3];

const CONDITIONS = [
  { name: 'zones', title: 'Zones', syncMs: 2, roundTripMs: 1 },
  { name: 'disk', title: 'Slow disks', syncMs: 10, roundTripMs: 0 },
  { name: 'regions', title: 'Regions', syncMs: 0, roundTripMs: 40 },
];

function compile(source: string, delayMs: number, ...flags: string[]): string {
  const output = join(tempFolder('bench-delays').path, 'built');
  execFileSync('cc', ['-O2', `-DDELAY_US=${delayMs * 1000}`, ...flags, '-o', output, join(SOURCES, source)]);
  return output;
}

/** Each member binds its own peer port, and finds a relay in place of each other member's. */
async function delayedLinks(roundTripMs: number): Promise<EnsembleOptions['settings']> {
  const relay = compile('link.c', roundTripMs / 2, '-pthread');
  const first = await claimPorts(3 * IDS.length);
  const portsOf = (id: number) => ({
    peer: first + 3 * id - 3,
    relayed: first + 3 * id - 2,
    election: first + 3 * id - 1,
  });
  for (const { relayed, peer } of IDS.map(portsOf))
    spawnTethered(relay, [`${relayed}`, `${peer}`], { stdio: 'ignore' });
  return (own) =>
    Object.fromEntries(
      IDS.map((id) => {
        const { peer, relayed, election } = portsOf(id);
        return [`server.${id}`, `${HOST}:${id === own ? peer : relayed}:${election}`];
      }),
    );
}

function scenariosOf({ name, title, syncMs, roundTripMs }: (typeof CONDITIONS)[number]): Scenario[] {
  const setup: Setup = {
    warmed: true,
    options: async (kind) => ({
      ...withApacheFlags(IDS.length, APACHE_FASTEST)(kind),
      env: syncMs > 0 ? { LD_PRELOAD: compile('sync.c', syncMs, '-shared', '-fPIC') } : {},
      settings: roundTripMs > 0 ? await delayedLinks(roundTripMs) : {},
    }),
  };
  const writers = (connections: number): Scenario => ({
    name: `${name}-${connections}`,
    title: `${title}: ${connections} x 1`,
    setup,
    measures: [lower('p50Ms', 'median, ms')],
    run: async (context) =>
      runFor(context, { connections, inFlight: 1 }, await mix(0)(context), timingOf(context, BRIEF)),
  });
  const pipelined = (suffix: string, size: string, valueBytes: number, inFlight: number): Scenario =>
    throughput(`${name}-${suffix}`, `${title}: 6 x ${inFlight} of ${size}`, mix(0, valueBytes), {
      shape: { connections: 6, inFlight },
      timing: BRIEF,
      setup,
    });
  return [...[1, 8, 64].map(writers), pipelined('piped', '100 B', 100, 160), pipelined('10k', '10 KB', 10_240, 32)];
}

/** Writes on disks and links that are as slow as a cloud's. */
export const delays: Suite = { name: 'delays', peer: APACHE, scenarios: CONDITIONS.flatMap(scenariosOf) };
