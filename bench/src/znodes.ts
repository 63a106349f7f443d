import { randomBytes } from 'node:crypto';
import { requests, WireClient } from '@rookery/harness';
import { type AclEntry, Code, Op } from '@rookery/protocol';
import type { Endpoint } from './load/session.js';
import { sum } from './statistics.js';

const DELETES_PER_MULTI = 500;

/** A znode that only ever holds one value, so that any read of it can be checked. */
export interface Key {
  readonly path: string;
  readonly value: Buffer;
}

/** Where a scenario may work: a path of its own, and a plain port to set it up through. */
export interface Place {
  readonly root: string;
  readonly control: Endpoint;
}

export async function withClient<T>({ host, port }: Endpoint, work: (client: WireClient) => Promise<T>): Promise<T> {
  const client = await WireClient.connect(port, { host });
  try {
    const result = await work(client);
    await client.close();
    return result;
  } finally {
    client.drop();
  }
}

export interface KeyOptions {
  readonly count?: number;
  readonly valueBytes?: number;
  readonly prefix?: string;
  readonly acl?: readonly AclEntry[];
}

export async function createKeys({ root, control }: Place, options: KeyOptions = {}): Promise<Key[]> {
  const { count = 1000, valueBytes = 100, prefix = 'k', acl } = options;
  const keys = Array.from({ length: count }, (_, i) => ({
    path: `${root}/${prefix}${String(i).padStart(4, '0')}`,
    value: randomBytes(valueBytes),
  }));
  await withClient(control, (client) =>
    Promise.all(keys.map(({ path, value }) => client.call(requests.create(path, value, { acl })))),
  );
  return keys;
}

export async function expectChildren(client: WireClient, keys: readonly Key[], expected: number): Promise<void> {
  await client.call(requests.sync('/'));
  const stats = await Promise.all(keys.map(({ path }) => client.call(requests.exists(path))));
  const found = sum(stats.map((stat) => stat.numChildren));
  if (found !== expected) throw new Error(`found ${found} znodes instead of ${expected}`);
}

/** Assumes that the children are leaves, and descends only into a batch of them that could not be deleted. */
export async function removeTree(client: WireClient, path: string): Promise<void> {
  const names = (await client.send(requests.getChildren(path))).value ?? [];
  const removeBatch = async (paths: string[]) => {
    const results = await client.call(requests.multi(paths.map((child) => requests.remove(child))));
    if (results[0]?.op === Op.Error) await Promise.all(paths.map((child) => removeTree(client, child)));
  };
  const batches = Array.from({ length: Math.ceil(names.length / DELETES_PER_MULTI) }, (_, i) =>
    names.slice(i * DELETES_PER_MULTI, (i + 1) * DELETES_PER_MULTI).map((name) => `${path}/${name}`),
  );
  await Promise.all(batches.map(removeBatch));
  const { code } = await client.send(requests.remove(path));
  if (code !== Code.Ok && code !== Code.NoNode) throw new Error(`could not remove ${path}: error ${code}`);
}
