import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { canMakeNamespaces, type Ensemble, requests, until } from '@rookery/harness';
import { expect, onTestFinished, test } from 'vitest';
import { type Fault, FAULTS, heal, KILL_ALL } from './faults.js';
import { Register } from './register.js';
import { type Stage, stageForTest } from './stage.js';
import { Usage } from './usage.js';
import { pick, Worker } from './worker.js';

const SECONDS = Number(process.env.CHAOS_SECONDS ?? 45);
/** A shorter run is over before the log has been purged a few times. */
const LEVELLING_SECONDS = 900;
const WORKERS = 6;
/** After the first round of faults this member's process is never ended, so that a leak has time to show. */
const VETERAN = 3;

test.skipIf(!canMakeNamespaces())(
  'under kills, pauses, full disks and partitions, nothing acknowledged is lost or run twice',
  { timeout: (SECONDS + 300) * 1000 },
  async () => {
    const stage = await stageForTest(3);
    const { ensemble } = stage;
    const registers = ['/a', '/b', '/c', '/d'].map((path) => new Register(path));
    const setup = await ensemble.member(1).connect();
    for (const path of ['/items', '/sessions', ...registers.map(({ path }) => path)]) {
      await setup.call(requests.create(path));
    }
    await setup.close();

    const workers = Array.from({ length: WORKERS }, (_, i) => new Worker(`w${i}`, ensemble, registers));
    const usage = new Usage(stage);
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const [struck] = await Promise.all([
      strikeInTurn(stage, workers, usage, stop.signal).finally(() => stop.abort()),
      ...workers.map((worker) => worker.run(stop.signal)),
    ]);
    await checkEnd(ensemble, workers, registers);

    const logs = ensemble.members.map((member) => member.log()).join('');
    const times = (text: string) => logs.split(text).length - 1;
    const totals = Object.keys(workers[0].counts).map((name) => `${total(workers, name)} ${name}`);
    console.log(
      `${struck} faults, ${times('"msg":"leading"')} leaders, ${times('installed the')} snapshot installs\n` +
        `${totals.join(', ')}\n${usage.report()}`,
    );
    expect(logs).not.toMatch(/set aside|is damaged|differs|invariant/);
    if (SECONDS >= LEVELLING_SECONDS) usage.checkLevel();
  },
);

const total = (workers: Worker[], name: string) => workers.reduce((sum, { counts }) => sum + counts[name], 0);

/** First every fault on the leader, then faults and victims at random. Returns how many there were. */
async function strikeInTurn(stage: Stage, workers: Worker[], usage: Usage, stop: AbortSignal) {
  const { ensemble } = stage;
  const startedAt = performance.now();
  const seconds = () => (performance.now() - startedAt) / 1000;
  const firstRound: Fault[] = [...FAULTS, KILL_ALL];
  const writesGoOn = (when: string) => {
    const before = total(workers, 'acknowledged');
    return until(`writes ${when}`, () => stop.aborted || total(workers, 'acknowledged') > before + 100);
  };
  let count = 0;
  for (; !stop.aborted && (count < firstRound.length || seconds() < SECONDS); count++) {
    const fault = firstRound[count] ?? pick(FAULTS);
    const leader = await ensemble.leader();
    const isFirstRound = count < firstRound.length;
    const exposed = ensemble.members.filter(({ id }) => isFirstRound || !fault.isFatal || id !== VETERAN);
    const victim = exposed.includes(leader) && (isFirstRound || randomInt(2) === 0) ? leader : pick(exposed);
    await fault.strike({ ...stage, victim, others: ensemble.members.filter((member) => member !== victim) });
    // Now and then for longer than a session lasts.
    await sleep(!isFirstRound && SECONDS - seconds() > 15 && randomInt(10) === 0 ? 15_000 : randomInt(1000, 3000));
    if (!fault.losesQuorum) await writesGoOn(`during ${fault.name} of member ${victim.id}`);
    await heal(stage);
    await writesGoOn(`after ${fault.name} of member ${victim.id}`);
    await sleep(randomInt(1000));
    usage.sample(seconds());
  }
  return count;
}

async function checkEnd(ensemble: Ensemble, workers: Worker[], registers: Register[]) {
  const views = [];
  for (const member of ensemble.members) {
    const client = await member.connect();
    const view = { registers: [], items: await client.call(requests.getChildren2('/items')) };
    for (const register of registers) {
      const { data, stat } = await client.call(requests.getData(register.path));
      register.beginRead()(stat.version, data!.toString().trimEnd());
      register.checkWhole();
      view.registers.push(stat);
    }
    const owners = async () => (await client.call(requests.getChildren('/sessions'))).length;
    await until('the ephemerals of the departed clients to go', async () => (await owners()) === 0);
    await client.close();
    views.push(view);
  }
  for (const view of views) expect(view).toEqual(views[0]);
  const certain = views[0].items.children.filter((item) => !workers.some(({ itemsInDoubt }) => itemsInDoubt.has(item)));
  expect(certain.sort()).toEqual(workers.flatMap(({ items }) => items).sort());
}
