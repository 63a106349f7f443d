import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { Client, RequestEnd, RequestStart, StateChange } from '@rookery/client';
import { join } from 'node:path';
import { expect } from 'vitest';
import { outcome, range, take, type Test, whileAway } from './support/fixture.js';
import { start } from './support/programs.js';

const stackOf = (call: Promise<unknown>): Promise<string> => call.then(String, (error) => error.stack);

/** What is published on the channel while `work` runs. */
async function published<T>(name: string, work: () => Promise<unknown>): Promise<T[]> {
  const messages: T[] = [];
  const listener = (message: unknown) => void messages.push(message as T);
  subscribe(name, listener);
  await work().finally(() => unsubscribe(name, listener));
  return messages;
}

export function debugging(test: Test): void {
  test("an error's stack names the function that awaited the call", async ({ zk }) => {
    async function loadSettings(client: Client) {
      await client.get('/missing');
    }
    expect(await stackOf(loadSettings(zk))).toMatch(/^RookeryError: \/missing: no such node\n.*at .*loadSettings/s);
  });

  test('calls that fail for one reason each have their own stack', async ({ zk }) => {
    async function first() {
      await zk.get('/');
    }
    async function second() {
      await zk.changes('/', { signal: AbortSignal.abort() }).next();
    }
    async function third() {
      await zk.mirror('/');
    }
    const stacks = [first, second, third].map((call) => stackOf(call()));
    await zk.close({ keepSession: true });
    expect((await Promise.all(stacks)).map((stack) => stack.match(/(?<=at |async )(first|second|third)\b/g))).toEqual([
      ['first'],
      ['second'],
      ['third'],
    ]);
  });

  test('failures and successes settle in the order of the calls', async ({ zk }) => {
    const order: number[] = [];
    const note = (i: number) => () => order.push(i);
    await Promise.all(range(60).map((i) => zk.get(i % 7 < 2 ? '/missing' : '/').then(note(i), note(i))));
    expect(order).toEqual(range(60));
  });

  test('every Stat goes into JSON, with its owner in hex, and keeps its bigint', async ({ zk }) => {
    const feed = zk.changes('/a');
    const { stat } = await zk.create('/a', '', { ephemeral: true });
    const results = await Promise.all([
      zk.get('/a'),
      zk.getAcl('/a'),
      zk.childrenWithStat('/a'),
      zk.exists('/a').then((stat) => ({ stat })),
      zk.set('/a', '').then((stat) => ({ stat })),
      zk.multi([{ type: 'set', path: '/a', data: '' }]).then(([result]) => result),
      take(feed, 1).then(([change]) => change),
      zk.mirror('/a').then((mirror) => mirror.get('/a')),
    ]);
    const json = { czxid: stat.czxid, ephemeralOwner: `0x${zk.session.id.toString(16)}` };
    for (const result of [{ stat }, ...results]) {
      expect(JSON.parse(JSON.stringify(result)).stat).toMatchObject(json);
      expect(result!.stat!.ephemeralOwner).toBe(zk.session.id);
    }
  });

  test('a client that is imported under fake timers works under them, and after them', async ({ world }) => {
    // Vitest fakes nextTick only in a thread, so these run in a Vitest of their own.
    const words = ['run', '--pool=threads', '--root', join(import.meta.dirname, 'fake-timers')];
    const env = { SERVER: world.ensemble.member(1).address + world.root, NO_COLOR: '1' };
    const { code, stdout, stderr } = await start(process.execPath, ['node_modules/vitest/vitest.mjs', ...words], {
      env,
    }).ended;
    expect(code, stdout + stderr).toBe(0);
  });

  test('requests are published as they start and end', async ({ world, zk }) => {
    const sessionId = zk.session.id;
    let ends: RequestEnd[] = [];
    const starts = await published<RequestStart>('rookery:request:start', async () => {
      ends = await published('rookery:request:end', () => Promise.all([zk.create('/a', 'x'), outcome(zk.get('/b'))]));
    });
    const ours = starts.filter((request) => request.sessionId === sessionId);
    expect(ours).toEqual([
      { operation: 'create', path: `${world.root}/a`, sessionId },
      { operation: 'getData', path: `${world.root}/b`, sessionId },
    ]);
    expect(ends.filter(({ request }) => ours.includes(request))).toMatchObject([
      { durationMs: expect.any(Number), error: undefined },
      { durationMs: expect.any(Number), error: { code: 'NO_NODE' } },
    ]);
  });

  test('changes of state are published', async ({ world }) => {
    const [client, proxy] = await world.proxied();
    const changes = await published<StateChange>('rookery:state', async () => {
      await whileAway(client, proxy, async () => {});
      await client.close();
    });
    expect(changes.filter(({ sessionId }) => sessionId === client.session.id)).toMatchObject([
      { state: 'disconnected', reason: expect.any(Error), server: undefined },
      { state: 'connected', server: proxy.address },
      { state: 'closed' },
    ]);
  });
}
