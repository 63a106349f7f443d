import { type Client, hasCode, type Job } from '@rookery/client';
import { expect } from 'vitest';
import { text } from '../support/fixture.js';
import type { Workload } from './storm.js';

/** Numbers attempts, and keeps what their callers were told. */
class Ledger {
  readonly done: number[] = [];
  readonly unknown: number[] = [];
  #count = 0;

  async attempt(write: (id: number) => Promise<unknown>, id = ++this.#count): Promise<void> {
    try {
      await write(id);
      this.done.push(id);
    } catch (error) {
      if (hasCode(error, 'OUTCOME_UNKNOWN')) this.unknown.push(id);
      throw error;
    }
  }

  /** Each that succeeded took effect once, and none that plainly failed took effect. */
  verify(effects: readonly number[]): void {
    expect(new Set(effects).size).toBe(effects.length);
    const certain = (ids: readonly number[]) => ids.filter((id) => !this.unknown.includes(id)).sort((a, b) => a - b);
    expect(certain(effects)).toEqual(certain(this.done));
  }
}

/** An outcome may be unknown only if the session has ended. */
async function knowing<T>(client: Client, write: () => Promise<T>): Promise<T> {
  const { id } = client.session;
  try {
    return await write();
  } catch (error) {
    if (hasCode(error, 'OUTCOME_UNKNOWN')) expect(client.session.id).not.toBe(id);
    throw error;
  }
}

export function update(): Workload {
  const ledger = new Ledger();
  return {
    turn: (client) =>
      ledger.attempt((id) => client.update('/list', (data) => `${String(data)} ${id}`, { initial: '' })),
    verify: async (zk) => ledger.verify((await text(zk, '/list'))!.trim().split(' ').map(Number)),
  };
}

export function counter(): Workload {
  const ledger = new Ledger();
  const values: number[] = [];
  return {
    turn: (client) => ledger.attempt(async () => values.push(await knowing(client, () => client.counter('/n').add()))),
    async verify(zk) {
      const total = Number(await text(zk, '/n'));
      expect(new Set(values).size).toBe(values.length);
      expect(total).toBeGreaterThanOrEqual(ledger.done.length);
      expect(total).toBeLessThanOrEqual(ledger.done.length + ledger.unknown.length);
    },
  };
}

export function queue(clients: readonly Client[]): Workload {
  const [puts, completions] = [new Ledger(), new Ledger()];
  const queues = new Map(clients.map((client) => [client, client.queue('/queue')]));
  const seen = new Map<string, { payload: number; token: number }>();
  let count = 0;
  const process = async (client: Client, job: Job) => {
    const payload = Number(job.data);
    // The last worker's claim must be gone by now.
    const claims = await client.children('/queue/claims');
    if (!job.signal.aborted) expect(claims.filter((claim) => claim.endsWith(job.id))).toHaveLength(1);
    seen.set(job.id, { payload, token: job.token });
    if (++count % 4 > 0) await completions.attempt(() => knowing(client, job.complete), payload);
  };
  return {
    async turn(client, signal) {
      const queue = queues.get(client)!;
      await puts.attempt((id) => knowing(client, () => queue.put(String(id))));
      const job = await queue.take({ signal });
      await process(client, job).finally(job.release);
    },
    async verify(zk) {
      const left = await zk.children('/queue/items');
      const payloads = new Map([...seen].map(([id, { payload }]) => [id, payload]));
      completions.verify([...payloads].filter(([id]) => !left.includes(id)).map(([, payload]) => payload));
      const queue = zk.queue('/queue');
      for (const _ of left) {
        const job = await queue.take();
        expect(job.token).toBeGreaterThan(seen.get(job.id)?.token ?? 0);
        payloads.set(job.id, Number(job.data));
        await job.complete();
      }
      puts.verify([...payloads.values()]);
    },
  };
}
