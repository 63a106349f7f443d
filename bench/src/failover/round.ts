import { setTimeout as sleep } from 'node:timers/promises';
import { type Member, requests, until } from '@rookery/harness';
import { CreateMode, epochOf } from '@rookery/protocol';
import { plainEndpoint } from '../stage.js';
import { sum } from '../statistics.js';
import type { Context } from '../suite.js';
import { type Key, removeTree, withClient } from '../znodes.js';
import { type Audit, audit, type ProbeReport } from './audit.js';
import { Background, BACKGROUND_SESSIONS } from './background.js';
import type { Fault } from './faults.js';
import type { JavaProbes } from './java-probes.js';
import { BareProbe } from './probe.js';
import { RoamingClient } from './roaming-client.js';
import { TRACE_BINS, traceWindow } from './trace.js';

const LEAD_IN_MS = 300;
/** Lets the member that was restarted last get up to speed before the picture begins. */
const TRACE_LEAD_IN_MS = 2000;

export interface ProbeOutcome extends Audit {
  readonly gapMs: number;
  readonly sessionsLost: number;
  /** Connections lost on members that the fault did not hit. */
  readonly dropped: number;
}

export interface RoundOutcome {
  /** Its counts of lost sessions and connections cover all the bare clients. */
  readonly bare: ProbeOutcome;
  /** Undefined where Apache's client is not installed. */
  readonly java: ProbeOutcome | undefined;
  /** The background load's writes per second over the fault's `traceWindow`, if that was asked for. */
  readonly trace: number[];
}

export interface RoundPlan {
  readonly fault: Fault;
  readonly number: number;
  readonly keys: readonly Key[];
  readonly javaProbes: JavaProbes | undefined;
  readonly isTraced: boolean;
}

/** Strikes once under load, brings the ensemble back to health, and checks every member for the probes' writes. */
export async function playRound(context: Context, plan: RoundPlan): Promise<RoundOutcome> {
  const { ensemble, signal } = context;
  const { fault, number } = plan;
  const leader = await ensemble.leader();
  const followers = ensemble.members.filter((member) => member !== leader);
  const victim = fault.target === 'follower' ? followers[number % followers.length]! : leader;
  const hosts = ensemble.members.filter((member) => fault.target === 'all' || member !== victim);
  const ports = hosts.map(({ port }) => port);
  const root = `${context.root}/round-${number}`;
  const parents = { bare: `${root}/bare`, java: `${root}/java` };

  let blamed = victim;
  const dropped = { bare: 0, java: 0 };
  const countDrop = (kind: keyof typeof dropped) => (port: number) => {
    if (port !== blamed.port) dropped[kind]++;
  };
  const open = async (i: number) => {
    const client = await RoamingClient.open(ports, number + i, signal);
    client.onDrop(countDrop('bare'));
    return client;
  };
  const clients = await Promise.all(Array.from({ length: 1 + BACKGROUND_SESSIONS }, (_, i) => open(i)));
  const prober = clients[0]!;
  for (const path of [root, parents.bare, parents.java]) await prober.insist(requests.create(path));
  // An idle session on the victim itself, which must survive too.
  const bystander = await RoamingClient.open(ensemble.ports, victim.id - 1, signal);
  await bystander.insist(requests.create(`${root}/bystander`, '', { mode: CreateMode.Ephemeral }));

  const addresses = hosts.map(({ address }) => address).join(',');
  const javaProbe = await plan.javaProbes?.start(addresses, parents.java, countDrop('java'));
  const bareProbe = new BareProbe(prober, parents.bare);
  const background = new Background(clients.slice(1), plan.keys);
  const window = plan.isTraced ? traceWindow(fault) : undefined;

  const play = async () => {
    await sleep(window ? TRACE_LEAD_IN_MS + window.beforeMs : LEAD_IN_MS);
    const epoch = epochOf(prober.lastZxid);
    const newLeader = () => until('a write under a new leader', () => epochOf(prober.lastZxid) > epoch);
    bareProbe.mark();
    javaProbe?.mark();
    const struckAt = performance.now();
    await fault.strike({ ensemble, newLeader, blame: (member) => (blamed = member) }, victim);
    if (window) await sleep(Math.max(0, struckAt + window.afterMs - performance.now()));
    const [bare, java] = await Promise.all([bareProbe.finish(), javaProbe?.finish()]);
    await background.stop();
    return { bare, java, trace: window ? background.rates(struckAt - window.beforeMs, window.binMs, TRACE_BINS) : [] };
  };
  const [{ bare, java, trace }] = await Promise.all([play(), bareProbe.running, background.running]);

  if (!victim.meantToServe) await victim.kill();
  await bystander.insist(requests.exists(`${root}/bystander`)).catch((error: Error) => {
    if (bystander.sessionsLost === 0) throw error;
  });
  await bystander.close();
  await ensemble.startAll();

  const judge = async (kind: keyof typeof dropped, report: ProbeReport): Promise<ProbeOutcome> => ({
    ...(await auditMembers(ensemble.members, parents[kind], report)),
    gapMs: report.longestGapMs,
    sessionsLost: report.sessionsLost,
    dropped: dropped[kind],
  });
  const sessionsLost = sum([...clients, bystander].map((client) => client.sessionsLost));
  const outcome = { bare: await judge('bare', { ...bare, sessionsLost }), java: java && (await judge('java', java)) };
  await withClient(context.control, (client) => removeTree(client, root));
  return { ...outcome, trace };
}

/** Audits each member, and returns the highest counts. */
async function auditMembers(members: readonly Member[], parent: string, report: ProbeReport): Promise<Audit> {
  const auditMember = (member: Member) =>
    withClient(plainEndpoint(member), async (client) => {
      await client.call(requests.sync(parent));
      return audit(report, await client.call(requests.getChildren(parent)));
    });
  const audits = await Promise.all(members.map(auditMember));
  const worst = (field: keyof Audit) => Math.max(...audits.map((each) => each[field]));
  return { lost: worst('lost'), doubled: worst('doubled'), doubledByRetry: worst('doubledByRetry') };
}
