import { createHash } from 'node:crypto';
import { checkHistory } from '../checks/history.js';
import { txnsOf } from '../checks/txns.js';
import { check } from '../checks/violation.js';
import { History } from '../clients/operations.js';
import { SimCluster } from '../cluster.js';
import { Actor } from './actor.js';
import { Nemesis } from './nemesis.js';
import { planFor } from './plan.js';
import { Tally } from './tally.js';
import { Upgrades } from './upgrades.js';
import { Workload } from './workload.js';

/** Runs one seed, and returns how often it reached each path. Throws on a broken promise or a broken invariant. */
export function runSeed(seed: number, trace?: (line: string) => void): ReadonlyMap<string, number> {
  const plan = planFor(seed);
  const cluster = new SimCluster({ ...plan.options, trace });
  const { world, members, ledger } = cluster;
  const { electionTimeoutMs, maxSessionTimeoutMs } = world.settings;
  world.trace?.('run', 'plan', plan);
  const history = new History();
  const workload = new Workload(world.random, plan.maxValueBytes);
  const actors = Array.from({ length: plan.actors }, () => new Actor(cluster, plan, history, workload));
  const nemesis = new Nemesis(cluster, plan);
  const tally = new Tally();
  const upgrades = plan.mixesReleases ? new Upgrades(cluster) : undefined;
  world.observers.push(nemesis, tally, ...(upgrades ? [upgrades] : []));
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
    // Each rollover renews every session, so where an epoch holds a few txns, they expire only a few to a timeout.
    if (world.settings.openingCounter > 0 && ledger.state.sessions.size < fewestSessions) {
      fewestSessions = ledger.state.sessions.size;
      deadline = cluster.now + patienceMs;
    }
    check(cluster.now < deadline, 'progress', 'after the faults, writes and feeds go on and silent sessions expire');
    cluster.run(world.settings.heartbeatMs / 2);
  }

  const txns = txnsOf(ledger);
  checkHistory(cluster, history, txns);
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
