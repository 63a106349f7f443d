import { fork } from 'node:child_process';
import { closeSync, mkdirSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { printable } from '@rookery/protocol';
import { takeOrders } from './control.js';
import { lastLineOf } from './last-line.js';
import { type LayoutOptions, planMembers } from './layout.js';
import { type ClusterStatus, describeChanges, formatStatus } from './status.js';
import { prepareSuperUser } from './super-user.js';
import { Supervisor } from './supervisor.js';

const WATCH_INTERVAL_MS = 250;

/** Runs the cluster until a signal or an order stops it. */
export async function runInForeground(options: LayoutOptions): Promise<void> {
  const places = planMembers(options);
  mkdirSync(options.dir, { recursive: true });
  const superUser = await prepareSuperUser(options.dir);
  const supervisor = new Supervisor(places, superUser);
  const control = await takeOrders(options.dir, async (order) => {
    const status = await supervisor.obey(order);
    // The socket is closed before the answer is sent, so that a start which follows at once finds the folder free.
    if (order.verb === 'stop') control.close();
    return status;
  });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => void supervisor.stop());
  try {
    await supervisor.checkPortsFree();
    const status = await supervisor.start();
    if (supervisor.stopping) return;
    console.log(`${formatStatus(status)}\nData and logs are in ${printable(options.dir)}. Ctrl-C stops the cluster.`);
    // Tells `runInBackground`, if that started this process and is still there.
    process.send?.(status, () => {});
    await reportChanges(supervisor, status);
  } finally {
    await supervisor.stop();
    control.close();
  }
}

async function reportChanges(supervisor: Supervisor, first: ClusterStatus): Promise<void> {
  for (let before = first; ;) {
    await sleep(WATCH_INTERVAL_MS);
    const after = await supervisor.status();
    if (supervisor.stopping) return;
    for (const line of describeChanges(before, after)) console.log(`${new Date().toTimeString().slice(0, 8)} ${line}`);
    before = after;
  }
}

/** Resolves once the cluster serves, and leaves it running. */
export function runInBackground(options: LayoutOptions): Promise<ClusterStatus> {
  const places = planMembers(options);
  const { port, peerPort } = places[0]!;
  const logPath = join(options.dir, 'cluster.log');
  mkdirSync(options.dir, { recursive: true });
  const words = [`--dir=${options.dir}`, `--size=${places.length}`, `--port=${port}`, `--peer-port=${peerPort}`];
  const log = openSync(logPath, 'a');
  // Detached, it is out of reach of the terminal's signals.
  const child = fork(process.argv[1]!, ['cluster', ...words], { detached: true, stdio: ['ignore', log, log, 'ipc'] });
  closeSync(log);
  return new Promise((resolve, reject) => {
    child.once('error', reject);
    child.once('exit', (code) =>
      reject(new Error(code === 1 ? lastLineOf(logPath) : 'the cluster was stopped while it started')),
    );
    child.once('message', (status) => {
      child.disconnect();
      child.unref();
      resolve(status as ClusterStatus);
    });
  });
}
