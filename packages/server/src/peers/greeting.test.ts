import { createSecretKey } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { greet } from './greeting.js';
import { Link } from './link.js';

const SECRET = 'a secret of a decent length';

async function socketPair() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const near = connect(server.address().port, '127.0.0.1').on('error', () => {});
  const [far] = await once(server, 'connection');
  server.close();
  onTestFinished(() => void [near, far].map((socket) => socket.destroy()));
  return [near, far.on('error', () => {})];
}

/** Resolves with the peer's id, or with the reason for closing. */
function run(socket, { id, dialled, secret = SECRET, ensemble = 'e1' }) {
  const security = { peerSecret: secret ? createSecretKey(secret, 'utf8') : undefined };
  const self = { id, security, ensembleId: () => ensemble };
  return new Promise((resolve) => greet(new Link(socket, resolve), self, dialled, resolve));
}

async function meet(dialler, answerer) {
  const [near, far] = await socketPair();
  return Promise.all([run(near, { id: 2, dialled: 1, ...dialler }), run(far, { id: 1, ...answerer })]);
}

function record(socket) {
  const chunks = [];
  socket.on('data', (chunk) => chunks.push(chunk));
  return () => Buffer.concat(chunks);
}

test('members link with the same secret, or on loopback with none', async () => {
  expect(await meet({}, {})).toEqual([1, 2]);
  expect(await meet({ secret: '' }, { secret: '' })).toEqual([1, 2]);
  expect(await meet({ ensemble: '' }, {})).toEqual([1, 2]);
});

test('a member that has just imported meets only an ensemble that began with an import', async () => {
  expect(await meet({ ensemble: 'zookeeper-' }, { ensemble: 'zookeeper-e1' })).toEqual([1, 2]);
  expect((await meet({ ensemble: 'zookeeper-' }, {}))[0]).toMatch(/belongs to ensemble e1/);
});

test.each([
  ['X3: no secret', { secret: '' }, /this member has none/, /member 2 has no peer secret/],
  ['another secret', { secret: `${SECRET}!` }, /the same peer secret/, /the same peer secret/],
  ['another ensemble', { ensemble: 'e2' }, /ensemble e1, and this member to e2/, /ensemble e2, and this member to e1/],
  ['a call meant for another member', { dialled: 3 }, /member 3 leads to member 1/, /for member 3/],
])('%s is refused at both ends', async (_, dialler, diallerLogs, answererLogs) => {
  expect(await meet(dialler, {})).toEqual([expect.stringMatching(diallerLogs), expect.stringMatching(answererLogs)]);
});

test('a recorded greeting holds no secret, fails when replayed, and earns no proof or name', async () => {
  const [near, far] = await socketPair();
  const heard = record(far);
  await Promise.all([run(near, { id: 2, dialled: 1 }), run(far, { id: 1 })]);
  expect(heard().includes(SECRET)).toBe(false);

  const [replayer, answerer] = await socketPair();
  const answer = record(replayer);
  const closed = new Promise((resolve) => replayer.on('close', resolve));
  replayer.write(heard());
  expect(await run(answerer, { id: 1 })).toMatch('the same peer secret');
  await closed;
  expect(answer().subarray(48)).toEqual(Buffer.alloc(32));
});

test("a dialler's own proof is no answer to it", async () => {
  const [near, mirror] = await socketPair();
  mirror.once('data', (challenge) => {
    [challenge[9], challenge[10]] = [challenge[10], challenge[9]];
    mirror.write(challenge);
    mirror.pipe(mirror);
  });
  expect(await run(near, { id: 2, dialled: 1 })).toMatch('the same peer secret');
});

test('a call that is readdressed to another member fails its proof', async () => {
  const [[near, relayIn], [relayOut, far]] = await Promise.all([socketPair(), socketPair()]);
  const pass = (from, to, at, id) =>
    from.once('data', (challenge) => {
      to.write(challenge.fill(id, at, at + 1));
      from.pipe(to);
    });
  pass(relayIn, relayOut, 10, 1);
  pass(relayOut, relayIn, 9, 2);
  expect(await Promise.all([run(near, { id: 3, dialled: 2 }), run(far, { id: 1 })])).toEqual([
    expect.stringMatching('the same peer secret'),
    expect.stringMatching('the same peer secret'),
  ]);
});

test('a message in place of a challenge is not decoded', async () => {
  const [near, far] = await socketPair();
  new Link(near, () => {}).send(['e1']);
  expect(await run(far, { id: 1 })).toBe('it is not a Rookery member');
});
