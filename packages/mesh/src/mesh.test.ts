import { Membership } from '@rookery/consensus';
import { NewerFormatError } from '@rookery/protocol';
import { expect, test } from 'vitest';
import { ByteFraming } from './framing.js';
import { Gossip } from './gossip.js';
import { Link } from './link.js';
import { Mesh } from './mesh.js';

const VITALS = {
  type: 'vitals',
  role: '',
  appliedZxid: 0,
  connections: 0,
  uptimeMs: 0,
  requests: 0,
  commits: 0,
  commitSumMs: 0,
  lags: [],
};
const RESIGN = { type: 'resign', epoch: 1, successor: undefined };
const TICK_MS = 500;

/** One end of a connection. What is sent to it waits in `inbox` until the test has it `read`. */
class End {
  address = 'test';
  isWriting = true;
  isClosed = false;
  inbox = [() => this.listener.opened()];
  listener;
  other: End;

  constructor(other?: End) {
    this.other = other ?? new End(this);
  }
  listen(listener) {
    this.listener = listener;
  }
  objectionTo() {}
  write(bytes) {
    this.other.inbox.push(() => this.other.listener.received(bytes));
  }
  end() {
    this.isClosed = true;
    this.other.inbox.push(() => this.other.listener.closed('closed'));
  }
  destroy() {
    this.end();
  }
  read() {
    this.inbox.shift()?.();
  }
}

function member(id: number, { ensembleId = 'e1', oldest = 2, newest = 2, receive } = {}) {
  let [timers, now] = [[], 0];
  const clock = {
    now: () => now,
    after(delayMs, action) {
      timers.push({ at: now + delayMs, action });
      return () => {};
    },
  };
  const [events, warnings, calls] = [[], [], []];
  const view = { membership: new Membership([{ id, isVoter: true, address: '' }]), leaderId: undefined };
  const mesh = new Mesh(
    { id, release: `r${newest}`, listed: [], electionTimeoutMs: 2 * TICK_MS, maxStrangers: 2 },
    {
      clock,
      replica: {
        hearing: () => {},
        linkHasRoom: () => {},
        linkUp: (peer, version) => events.push(`up ${peer} v${version}`),
        linkDown: (peer) => events.push(`down ${peer}`),
        receive: receive ?? ((peer, { type }) => events.push(`${type} ${peer}`)),
      },
      gossip: new Gossip(clock, Infinity, () => VITALS),
      logger: { info: ({ reason }) => reason && warnings.push(reason), warn: ({ reason }) => warnings.push(reason) },
      ensembleId: () => ensembleId,
      versions: () => ({ oldest, newest }),
      consensus: () => view,
      dial: () => new Link(calls[calls.push(new End()) - 1], new ByteFraming()),
    },
  );
  mesh.start();
  function run(ms: number) {
    for (const end = now + ms; now < end;) {
      now += 50;
      const due = timers.filter(({ at }) => at <= now);
      timers = timers.filter(({ at }) => at > now);
      for (const { action } of due) action();
    }
  }
  /** Has its dialler call member `to`, and hands the call to `called`. Returns both ends. */
  function call(called, to = called.id): End[] {
    view.membership = new Membership([id, to].map((each) => ({ id: each, isVoter: true, address: '' })));
    while (calls.length === 0) run(50);
    const near = calls.pop();
    called.mesh.answer(new Link(near.other, new ByteFraming()));
    return [near, near.other];
  }
  return { id, mesh, events, warnings, run, call };
}

function drain(ends: End[]): End[] {
  while (ends.some(({ inbox }) => inbox.length > 0)) for (const end of ends) end.read();
  return ends;
}

test.each([
  [{}, {}],
  [{ ensembleId: '' }, {}],
  [{ ensembleId: 'zookeeper-' }, { ensembleId: 'zookeeper-e1' }],
  [{ newest: 3 }, {}],
])('%o links to %o, and each learns the newest version of the other', (caller, called) => {
  const [one, two] = [member(1, called), member(2, caller)];
  drain(two.call(one));
  expect([one.events, two.events]).toEqual([[`up 2 v${caller.newest ?? 2}`], ['up 1 v2']]);
  expect(one.mesh.peerWithData).toBe(caller.ensembleId === '' ? undefined : 2);
});

const OLDER =
  /^NEWER_FORMAT: member \d runs Rookery r4 \(ensemble versions 3 to 4\), and this member runs Rookery r2 \(ensemble versions 2 to 2\): upgrade this member/;
const NEWER =
  /^member \d runs Rookery r2 .*, and this member runs Rookery r4 .*: upgrade member \d to a release that has version 3/;

test.each([
  [
    'another ensemble',
    { ensembleId: 'e2' },
    {},
    1,
    /ensemble e1, and this member to e2/,
    /ensemble e2, and this member to e1/,
  ],
  [
    'an import that the other did not begin with',
    { ensembleId: 'zookeeper-' },
    {},
    1,
    /ensemble e1/,
    /ensemble zookeeper-/,
  ],
  ['a call meant for another member', {}, {}, 3, /member 3 leads to member 1/, /takes this member for member 3/],
  ['a caller that is too new', { oldest: 3, newest: 4 }, {}, 1, NEWER, OLDER],
  ['a caller that is too old', {}, { oldest: 3, newest: 4 }, 1, OLDER, NEWER],
])('%s is refused, and both ends log why', (_, caller, called, to, callerLogs, calledLogs) => {
  const [one, two] = [member(1, called), member(2, caller)];
  drain(two.call(one, to));
  expect([two.warnings, one.warnings]).toEqual([
    [expect.stringMatching(callerLogs)],
    [expect.stringMatching(calledLogs)],
  ]);
  expect([...one.events, ...two.events]).toEqual([]);
});

test("two members that call each other keep the higher id's call, in whatever order the input comes", () => {
  const explore = (order: number[]): number => {
    const [one, two] = [member(1), member(2)];
    const ends = [...one.call(two), ...two.call(one)];
    for (const at of order) ends[at].read();
    const ready = [0, 1, 2, 3].filter((at) => ends[at].inbox.length > 0);
    // The first eight inputs hold both greetings and both answers.
    if (order.length < 8 && ready.length > 0) return ready.reduce((sum, at) => sum + explore([...order, at]), 0);
    expect(drain(ends).map(({ isClosed }) => isClosed)).toEqual([true, true, false, false]);
    for (const { events } of [one, two]) expect(events.join()).toMatch(/^(up \d v2,down \d,)?up \d v2$/);
    return 1;
  };
  expect(explore([])).toBeGreaterThan(100);
});

test("a lower id's call replaces only a link that has gone quiet", () => {
  const [one, two] = [member(1), member(2)];
  drain(two.call(one));
  const [early, late] = [member(1), member(1)];
  drain(early.call(two));
  expect(early.events).toEqual([]);
  two.run(2 * TICK_MS);
  drain(late.call(two));
  expect([two.events, late.events]).toEqual([['up 1 v2', 'down 1', 'up 1 v2'], ['up 2 v2']]);
});

test('keep-alives hold an idle link, and silence ends it', () => {
  const [one, two] = [member(1), member(2)];
  const ends = drain(two.call(one));
  for (let tick = 0; tick < 20; tick++) {
    for (const each of [one, two]) each.run(TICK_MS);
    drain(ends);
  }
  one.run(8 * TICK_MS);
  expect(one.events).toEqual(['up 2 v2']);
  one.run(TICK_MS);
  expect([one.events.at(-1), one.warnings]).toEqual(['down 2', ['it fell silent']]);
});

test('the oldest stranger makes room for a new caller', () => {
  const [one, two] = [member(1), member(2)];
  const idle = [new End(), new End()];
  for (const end of idle) one.mesh.answer(new Link(end, new ByteFraming()));
  drain(two.call(one));
  expect([idle.map(({ isClosed }) => isClosed), one.events]).toEqual([[true, false], ['up 2 v2']]);
});

test('a message before the greeting never reaches the replica', () => {
  const [one, end] = [member(1), new End()];
  one.mesh.answer(new Link(end, new ByteFraming()));
  end.other.write(new ByteFraming().encode([RESIGN], false)[0]);
  drain([end]);
  expect([one.events, one.warnings]).toEqual([[], ['its first message is not a greeting']]);
});

test('data of a later release ends the link by name, and the rest of its frame is dropped', () => {
  let received = 0;
  const receive = () => {
    received++;
    throw new NewerFormatError('an entry is of version 3');
  };
  const [one, two] = [member(1, { receive }), member(2)];
  const ends = drain(two.call(one));
  for (const message of [RESIGN, RESIGN]) two.mesh.send(1, message);
  two.mesh.flush();
  drain(ends);
  expect([received, one.warnings]).toEqual([1, ['NEWER_FORMAT: an entry is of version 3: upgrade this member']]);
});
