import { createHash } from 'node:crypto';
import { checkHistory } from '../checks/history.js';
import { txnsOf } from '../checks/txns.js';
import { check } from '../checks/violation.js';
import { History } from '../clients/history.js';
import { SimCluster } from '../cluster.js';
import type { Actor, Stage } from './actor.js';
import { IMPORTED_PASSWORD, importHistory } from './imported-start.js';
import { Nemesis } from './nemesis.js';
import { planFor } from './plan.js';
import { ShippedActor } from './shipped-actor.js';
import { StockActor } from './stock-actor.js';
import { Tally } from './tally.js';
import { Upgrades } from './upgrades.js';
import { Workload } from './workload.js';

/** Two applications in five use the shipped client. The first of the others holds the imported session, if there is one. */
function cast(stage: Stage, importedSessionId: bigint | undefined): Actor[] {
  const { random, settings } = stage.cluster.world;
  const actors = Array.from({ length: stage.plan.actors }, (_, index) => {
    if (index === 0 && settings.readOnlyModeEnabled) return new StockActor(stage, 'read-only');
    return random.chance(0.4) ? new ShippedActor(stage) : new StockActor(stage, 'stock');
  });
  const heir = actors.find((actor) => actor instanceof StockActor);
  if (importedSessionId !== undefined) heir?.client.adopt(importedSessionId, IMPORTED_PASSWORD);
  return actors;
}

/** Runs one seed, and returns how often it reached each path. Throws on a broken promise or a broken invariant. */
export function runSeed(seed: number, trace?: (line: string) => void): ReadonlyMap<string, number> {
  const plan = planFor(seed);
  const cluster = new SimCluster({ ...plan.options, trace });
  const { world, members, ledger } = cluster;
  const { electionTimeoutMs, maxSessionTimeoutMs } = world.settings;
  world.trace?.('run', 'plan', plan);
  const history = new History();
  const workload = new Workload(world.random, plan);
  const imported = plan.isImported ? importHistory(cluster, workload) : undefined;
  const actors = cast({ cluster, plan, history, workload }, imported?.sessionId);
  const nemesis = new Nemesis(cluster, plan);
  const tally = new Tally();
  const upgrades = plan.mixesReleases ? new Upgrades(cluster) : undefined;
  world.observers.push(nemesis, tally, ...(upgrades ? [upgrades] : []));
  for (const { disk } of members) if (world.random.chance(0.1)) disk.logRoomBytes = world.random.below(20_000);
  cluster.restart(...members);
  cluster.run(plan.durationMs);

  nemesis.stop();
  upgrades?.stop();
  for (const actor of actors) actor.finish();
  const hasRecovered = (): boolean =>
    actors.every((actor) => actor.hasFinished) &&
    members.every((member) => member.isInStep && member.replica.state.appliedZxid === ledger.lastZxid) &&
    [...ledger.state.sessions.all()].every(({ id }) => actors.some(({ client }) => client.sessionId === id));
  const patienceMs = 30 * electionTimeoutMs + 4 * maxSessionTimeoutMs + 3000;
  let deadline = cluster.now + patienceMs;
  let fewestSessions = ledger.state.sessions.size;
  while (!hasRecovered()) {
    // Each rollover gives every session a new timeout. If an epoch has room for only a few txns, only a few sessions
    // can expire in each timeout, so the deadline moves as long as some do.
    if (world.settings.openingCounter > 0 && ledger.state.sessions.size < fewestSessions) {
      fewestSessions = ledger.state.sessions.size;
      deadline = cluster.now + patienceMs;
    }
    check(cluster.now < deadline, 'progress', 'after the faults, writes and feeds go on and silent sessions expire');
    cluster.run(world.settings.heartbeatMs / 2);
  }

  const txns = txnsOf(ledger);
  for (const [name, count] of Object.entries(checkHistory(cluster, history, txns, imported))) tally.add(name, count);
  if (imported !== undefined) tally.add('imported starts');
  tally.finished(cluster, history, txns);
  return tally.counts;
}

/** Runs a seed twice, and compares all that happened. */
export function checkDeterminism(seed: number): void {
  const [first, second] = [0, 1].map(() => {
    const hash = createHash('sha256');
    runSeed(seed, (line) => hash.update(line));
    return hash.digest('hex');
  });
  check(first === second, 'determinism', 'a seed gives the same trace twice');
}
