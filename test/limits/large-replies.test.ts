import { requests } from '@rookery/harness';
import { expect, test } from 'vitest';
import { ensembleForTest } from '../support/ensemble.js';
import { times } from '../support/simulated.js';

test('large replies that fill their sockets reach each client unchanged', async () => {
  const member = (await ensembleForTest({ size: 1 })).member(1);
  const values = times(4, (i) => Buffer.alloc(200_000 * (i + 1), i + 1));
  const clients = await Promise.all(values.map(() => member.connect()));
  for (const [i, value] of values.entries()) await clients[0].call(requests.create(`/${i}`, value));

  const isWhole = async (client, i) => (await client.call(requests.getData(`/${i}`))).data.equals(values[i]);
  const reads = clients.flatMap((client, first) => times(60, (n) => isWhole(client, (first + n) % values.length)));
  expect(await Promise.all(reads)).not.toContain(false);
});
