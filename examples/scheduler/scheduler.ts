import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, hasCode, type Hold, type Mirror } from 'rookery';

const WAITING = '/scheduler/waiting';
const DUE = '/scheduler/due';
const DISPATCHER = '/scheduler/dispatcher';
/** The dispatcher looks at the clock at least this often, since the clock may be set. */
const MAX_WAIT_MS = 60_000;

export interface Task {
  /** The same each time that this task is run. */
  readonly id: string;
  readonly payload: string;
  /** Milliseconds since 1970. */
  readonly dueAt: number;
}

/** Stores a task, and returns its id. */
export async function schedule(zk: Client, payload: string, dueAt: number): Promise<string> {
  if (!Number.isFinite(dueAt)) throw new RangeError('the time of a task must be a number');
  const data = JSON.stringify({ payload, dueAt });
  const { path } = await zk.create(`${WAITING}/task-`, data, { sequential: true, parents: true });
  return path.slice(WAITING.length + 1);
}

/** Stands for election. While it leads, it moves tasks to the queue as they fall due. It ends when the client closes. */
export function dispatch(zk: Client, name: string): Promise<void> {
  const queue = zk.queue(DUE);
  return zk.election(DISPATCHER).lead(name, async (leadership: Hold) => {
    const { signal } = leadership;
    await using waiting = await zk.mirror(WAITING, { signal });
    while (!signal.aborted) {
      const task = earliest(waiting);
      if (task === undefined || task.dueAt > Date.now()) {
        await changeOrTime(waiting, task?.dueAt ?? Infinity, signal);
        continue;
      }
      // A crash between these two steps queues the task twice. In the other order, it would lose the task.
      await queue.put(JSON.stringify(task), { signal });
      await zk.multi([
        { type: 'check', path: leadership.path },
        { type: 'delete', path: `${WAITING}/${task.id}` },
      ]);
      await waiting.sync({ signal });
    }
  });
}

function earliest(waiting: Mirror): Task | undefined {
  let first: Task | undefined;
  for (const id of waiting.children(WAITING)) {
    const task = { ...(JSON.parse(String(waiting.get(`${WAITING}/${id}`)?.data)) as Omit<Task, 'id'>), id };
    if (first === undefined || task.dueAt < first.dueAt) first = task;
  }
  return first;
}

async function changeOrTime(mirror: Mirror, time: number, stop: AbortSignal): Promise<void> {
  const over = new AbortController();
  const options = { signal: over.signal };
  await Promise.race([
    once(mirror, 'change', options),
    once(mirror, 'rebuilt', options),
    once(stop, 'abort', options),
    sleep(Math.min(time - Date.now(), MAX_WAIT_MS), undefined, options),
  ]).finally(() => over.abort());
}

/**
 * Runs due tasks, one at a time, until the client closes. `run` must stop when its signal aborts, because another
 * worker then gets the task. If `run` fails otherwise, the task goes back and this rejects.
 */
export async function work(zk: Client, run: (task: Task, signal: AbortSignal) => unknown): Promise<void> {
  const queue = zk.queue(DUE);
  for (;;) {
    try {
      await using job = await queue.take();
      try {
        await run(JSON.parse(String(job.data)) as Task, job.signal);
        await job.complete();
      } catch (error) {
        if (!job.signal.aborted) throw error;
      }
    } catch (error) {
      if (hasCode(error, 'CLOSED')) return;
      // After an expiry, only a client that opens a new session can go on.
      if (!hasCode(error, 'SESSION_EXPIRED', 'CONNECT_FAILED') || zk.state === 'expired') throw error;
    }
  }
}
