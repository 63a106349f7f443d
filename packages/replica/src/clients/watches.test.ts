import { Code, EventType, isWithin, parentOf, Perm, Reader, Xid } from '@rookery/protocol';
import { Acl, Caller, Kind } from '@rookery/state';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BurstLedger } from './burst.js';
import { Output, OutputPool } from './output.js';
import { UnsentBudget } from './unsent-budget.js';
import { WatchBudget } from './watch-budget.js';
import { EVENT_TYPES, Mode, Watches } from './watches.js';

const SECRET = new Acl([{ perms: Perm.Read, scheme: 'digest', id: 'owner' }]);
const CALLERS = [new Caller(['ip:10.0.0.1'], false), new Caller(['ip:10.0.0.1', 'digest:owner'], false)];

/** A connection with a real output, beside a model that keeps one list of what it must be sent. */
class Client {
  readonly modes = new Map<string, number>();
  readonly expected: string[] = [];
  readonly received: string[] = [];
  readonly socket = { bufferedBytes: 0, write: (bytes: Buffer) => this.#read(bytes) };
  readonly output: Output;
  caller = CALLERS[0];
  isClosed = false;

  constructor(ledger: BurstLedger) {
    this.output = new Output(new OutputPool(), new UnsentBudget(0), ledger, this);
  }

  sendEvent(frame, order) {
    if (!this.isClosed) this.output.event(frame, order);
  }

  follow(burst) {
    if (!this.isClosed) this.output.follow(burst, this.caller);
  }

  expectEvent(path: string, type: number, zxid: number, acl: Acl, oneShot: number) {
    const modes = this.modes.get(path) ?? 0;
    const isCovered = [...this.modes].some(([root, mode]) => mode & Mode.Recursive && isWithin(path, root));
    const fires = modes & (oneShot | Mode.Persistent) || (isCovered && type !== EventType.ChildrenChanged);
    this.modes.set(path, modes & ~oneShot);
    if (fires && !this.isClosed && this.caller.may(Perm.Read, acl)) this.expected.push(`${zxid} ${type} ${path}`);
  }

  #read(bytes: Buffer) {
    for (const frames = Reader.of(bytes); frames.remaining > 0;) {
      const frame = Reader.of(frames.buffer()!);
      const [xid, zxid] = [frame.int(), frame.long(), frame.int()];
      if (xid !== Xid.Event) this.received.push(`${zxid} reply`);
      else this.received.push(`${zxid} ${[frame.int(), frame.int()][0]} ${frame.string()}`);
    }
    return true;
  }
}

const ACTIONS = { change: 12, add: 8, remove: 2, reply: 3, authenticate: 1, send: 3 };
const acls = fc.constantFrom(Acl.OPEN, SECRET);
const steps = fc.record({
  action: fc.oneof(...Object.entries(ACTIONS).map(([name, weight]) => ({ arbitrary: fc.constant(name), weight }))),
  who: fc.nat(2),
  path: fc.constantFrom('/', '/a', '/a/b', '/a/b/c', '/ab'),
  mode: fc.constantFrom(Mode.Data, Mode.Children, Mode.Persistent, Mode.Recursive),
  kind: fc.constantFrom(Kind.Create, Kind.SetData, Kind.Delete),
  acl: acls,
  parentAcl: acls,
  bytes: fc.constantFrom(1, 100, 1000),
});

test('each connection gets the frames that a list of its own would hold, however the bursts are cut and sent', () => {
  const property = fc.property(fc.array(steps, { maxLength: 200, size: 'max' }), fc.nat(300), (script, closesAt) => {
    const ledger = new BurstLedger();
    const watches = new Watches(new WatchBudget(Infinity), ledger);
    const clients = [new Client(ledger), new Client(ledger), new Client(ledger)];
    for (const [zxid, { action, who, path, mode, kind, acl, parentAcl, bytes }] of script.entries()) {
      const client = clients[who];
      const modes = client.modes.get(path) ?? 0;
      if (zxid === closesAt) {
        client.isClosed = true;
        client.output.end();
        watches.removeAll(client);
      } else if (action === 'change') {
        const change = path === '/' ? Kind.SetData : kind;
        watches.nodeChanged({ kind: change, path, acl }, { find: () => 0, acl: () => parentAcl }, zxid);
        for (const each of clients) {
          const oneShot = change === Kind.Delete ? Mode.Data | Mode.Children : Mode.Data;
          each.expectEvent(path, EVENT_TYPES[change], zxid, acl, oneShot);
          if (change === Kind.SetData) continue;
          each.expectEvent(parentOf(path), EventType.ChildrenChanged, zxid, parentAcl, Mode.Children);
        }
      } else if (action === 'add') {
        watches.add(path, client, mode);
        client.modes.set(path, modes | mode);
      } else if (action === 'remove') {
        watches.remove(path, client, mode);
        client.modes.set(path, modes & ~mode);
      } else if (action === 'reply') {
        if (client.isClosed) continue;
        client.output.emptyReply(1, zxid, Code.Ok);
        client.expected.push(`${zxid} reply`);
      } else {
        // Both happen only once a step has applied its entries.
        watches.endBursts();
        watches.step();
        if (action === 'authenticate') client.caller = CALLERS[1];
        else client.output.sendOwed(bytes);
      }
    }
    watches.endBursts();
    for (const { output, received, expected } of clients) {
      output.sendOwed(Infinity);
      output.flush();
      expect(received).toEqual(expected);
      expect(output.sent).toBe(expected.length);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
