import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@rookery/client';
import { until } from '@rookery/harness';
import { expect } from 'vitest';
import { isFromFault, type Workload } from './storm.js';

/** Runs one part on each client. When one fails, the rest are stopped, since they would wait for it in vain. */
async function together(signal: AbortSignal, parts: ((signal: AbortSignal) => Promise<void>)[]): Promise<void> {
  const failure = new AbortController();
  const stop = AbortSignal.any([signal, failure.signal]);
  const errors: unknown[] = [];
  const fail = (error: unknown) => {
    errors.push(error);
    failure.abort();
  };
  await Promise.all(parts.map((part) => part(stop).catch(fail)));
  if (errors.length > 0) throw errors.find((error) => !isFromFault(error)) ?? errors[0];
}

export function barrier(clients: readonly Client[]): Workload {
  let rounds = 0;
  return {
    async turn(client, signal) {
      const path = `/barriers/${++rounds}`;
      await client.barrier(path).set();
      let isUp = true;
      const wait = (waiter: Client) => async (signal: AbortSignal) => {
        await waiter.barrier(path).wait({ signal });
        expect(isUp).toBe(false);
      };
      const remove = async () => {
        await sleep(20);
        isUp = false;
        await client.barrier(path).remove();
      };
      await together(signal, [...clients.map(wait), remove]);
    },
  };
}

export function doubleBarrier(clients: readonly Client[]): Workload {
  let rounds = 0;
  return {
    async turn(_, signal) {
      const path = `/rounds/${++rounds}`;
      const inside: AbortSignal[] = [];
      let [started, failed] = [0, 0];
      const participate = (client: Client, i: number) => async (signal: AbortSignal) => {
        await sleep(5 * i);
        started++;
        const participation = await client
          .doubleBarrier(path, clients.length)
          .enter({ signal })
          .catch((error) => {
            failed++;
            throw error;
          });
        inside.push(participation.signal);
        expect(started).toBe(clients.length);
        await sleep(5 * i);
        await participation.leave({ signal });
        // A participant's signal aborts when it leaves, or before its session can expire.
        expect(inside.filter(({ aborted }) => aborted).length + failed).toBe(clients.length);
      };
      await together(signal, clients.map(participate));
    },
    async verify(zk) {
      const isEmpty = async () => (await zk.countDescendants('/rounds')) === (await zk.children('/rounds')).length;
      await until('every participant to go', isEmpty);
    },
  };
}

export function group(clients: readonly Client[]): Workload {
  const joined = new Set<Client>();
  return {
    async turn(client, signal) {
      const group = client.group('/group');
      if (!joined.has(client)) await group.join(String(clients.indexOf(client)), '', { wait: true, signal });
      joined.add(client);
      for await (const members of group.observe({ signal })) if (members.length === clients.length) break;
    },
    async verify(zk) {
      for (const [i, client] of clients.entries()) {
        await until('the entry', async () => (await zk.exists(`/group/${i}`))?.ephemeralOwner === client.session.id);
      }
    },
  };
}
