import type { Client, Hold } from '@rookery/client';
import { expect } from 'vitest';
import type { Workload } from './storm.js';

interface Entry {
  readonly token: number;
  readonly isReader: boolean;
}

/** What holders wrote, in the server's order. Each write is fenced, so its holder's node existed at the time. */
class Journal {
  readonly #path: string;

  constructor(path: string) {
    this.#path = path;
  }

  async write(client: Client, { token, path }: Hold, isReader = false): Promise<void> {
    if (!(await client.exists(this.#path))) await client.update(this.#path, () => '', { initial: '' });
    const entry = {
      type: 'create',
      path: `${this.#path}/`,
      data: JSON.stringify({ token, isReader }),
      sequential: true,
    } as const;
    await client.multi([{ type: 'check', path }, entry]);
  }

  /** Two entries, with time between them for a second holder to show itself. */
  async span(client: Client, hold: Hold, isReader = false): Promise<void> {
    await this.write(client, hold, isReader);
    await this.write(client, hold, isReader);
  }

  async read(zk: Client): Promise<Entry[]> {
    const names = (await zk.children(this.#path)).sort();
    const nodes = await Promise.all(names.map((name) => zk.get(`${this.#path}/${name}`)));
    return nodes.map(({ data }) => JSON.parse(String(data)));
  }

  /** Nobody wrote after a later holder had, unless both were readers. */
  async verifyOrder(zk: Client): Promise<void> {
    let [newest, newestWriter] = [0, 0];
    for (const { token, isReader } of await this.read(zk)) {
      expect(token, this.#path).toBeGreaterThanOrEqual(isReader ? newestWriter : newest);
      newest = Math.max(newest, token);
      if (!isReader) newestWriter = token;
    }
  }
}

async function holding(hold: Hold | undefined, work: (hold: Hold) => Promise<void>): Promise<void> {
  if (hold !== undefined) await work(hold).finally(hold.release);
}

export function lock(): Workload {
  const journal = new Journal('/lock-journal');
  let count = 0;
  return {
    async turn(client, signal) {
      const work = (hold: Hold) => journal.span(client, hold);
      if (++count % 3 === 0) await holding(await client.tryLock('/lock', { signal }), work);
      else await client.withLock('/lock', work, { signal });
    },
    verify: (zk) => journal.verifyOrder(zk),
  };
}

export function election(): Workload {
  const journal = new Journal('/election-journal');
  return {
    turn: (client, signal) => client.election('/election').lead('', (hold) => journal.span(client, hold), { signal }),
    verify: (zk) => journal.verifyOrder(zk),
  };
}

export function readWriteLock(): Workload {
  const journal = new Journal('/read-write-journal');
  let count = 0;
  return {
    async turn(client, signal) {
      const isReader = ++count % 3 > 0;
      const hold = await client.readWriteLock('/read-write')[isReader ? 'read' : 'write'].acquire({ signal });
      await holding(hold, (hold) => journal.span(client, hold, isReader));
    },
    verify: (zk) => journal.verifyOrder(zk),
  };
}

export function semaphore(): Workload {
  const journal = new Journal('/semaphore-journal');
  return {
    turn: async (client, signal) =>
      holding(await client.semaphore('/semaphore', 2).acquire({ signal }), (hold) => journal.span(client, hold)),
    async verify(zk) {
      const tokens = (await journal.read(zk)).map(({ token }) => token);
      const lastIndex = new Map(tokens.map((token, i) => [token, i]));
      const inside = new Set<number>();
      for (const [i, token] of tokens.entries()) {
        expect(inside.add(token).size).toBeLessThanOrEqual(2);
        if (lastIndex.get(token) === i) inside.delete(token);
      }
    },
  };
}
