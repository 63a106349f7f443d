import {
  Chroot,
  RookeryError,
  Session,
  type SessionKey,
  settingsFrom,
  type Socket,
  type SocketListener,
  type WatchEvent,
  Watches,
} from '@rookery/client/internal';
import { requests } from '@rookery/harness';
import {
  CAPABILITIES_PATH,
  FrameSplitter,
  Op,
  readDelivery,
  type Reader,
  readOnceHeader,
  Writer,
  type Zxid,
} from '@rookery/protocol';
import { checkOutcome, eventFor, type Outcome } from '../checks/application.js';
import { checkLease } from '../checks/expiry.js';
import { checkSame } from '../checks/same.js';
import { check } from '../checks/violation.js';
import type { World } from '../world/world.js';
import { Call } from './call.js';
import { clientHost } from './client-host.js';
import { type ConnectionOwner, type Received, SimConnection } from './connection.js';
import type { ClientRecord, History } from './history.js';
import { type Operation, requestFor } from './operations.js';
import { shippedOperationFor } from './shipped-operations.js';
import { secretOf, type User } from './users.js';
import { WatchSet } from './watch-set.js';

const NO_CHROOT = new Chroot('/');
const CLOSED = new RookeryError('CLOSED', 'the client is closed');
const RESET = new Error('the connection was reset');
const writer = new Writer();

export interface ShippedOptions {
  readonly timeoutMs: number;
  readonly user?: User;
  /** That of an earlier client, to resume. */
  readonly session?: SessionKey;
}

/**
 * One session of the client that ships, on the simulated network. It reconnects, resends and restores by itself. This
 * class stands on both sides of it: it reads every frame on the wire, which it records for the checkers, and it plays
 * the application, whose results and events must agree with those frames.
 */
export class ShippedClient implements ClientRecord, ConnectionOwner {
  readonly name: string;
  readonly user: User;
  readonly connections: SimConnection[] = [];
  /** Told of each frame once the client has taken it in, and when the member closes the connection. */
  listener: ((frame: Received | 'dropped') => void) | undefined;
  readonly #world: World;
  readonly #history: History;
  readonly #context;
  readonly #session: Session;
  /** The application's requests that are not yet settled, in the order of the calls. */
  readonly #pending: { readonly operation: Operation; readonly call: Call }[] = [];
  /** How many of those the present connection has carried. */
  #sentCount = 0;
  /** Whether the present connection has yet to read the server's capabilities, which is the last step of restoring. */
  #isRestoring = true;
  #socketListener: SocketListener | undefined;
  readonly #watches = new WatchSet();
  /** The watches that the present connection has restored. */
  #restored = new WatchSet().lists();
  /** The zxids of the last reply that the application saw, and of the last that came while every watch was set. */
  #settledZxid: Zxid = 0;
  #watchedZxid: Zxid = 0;
  readonly #told: WatchEvent[] = [];
  #assurance: AbortSignal | undefined;
  #assuredUntil = -Infinity;
  #hasEnded = false;

  constructor(world: World, history: History, name: string, { timeoutMs, user, session }: ShippedOptions) {
    this.name = name;
    this.user = user;
    this.#world = world;
    this.#history = history;
    const settings = settingsFrom({ sessionTimeoutMs: timeoutMs, session });
    this.#context = { settings, chroot: NO_CHROOT, watches: new Watches(NO_CHROOT) };
    const owner = {
      ...this.#context,
      host: clientHost(world, (member, listener) => this.#open(member, listener)),
      members: world.members.map((member) => ({ host: member.name, port: 2181 })),
      credentials: user === undefined ? [] : [{ scheme: 'digest', secret: secretOf(user) }],
      onDelivery: (body: Reader) => readDelivery(body).reached?.zxid ?? 0,
      onConnectionLost() {},
      onConnected() {},
      onDisconnected() {},
      onEnded: (reason: RookeryError) => this.#ended(reason),
    };
    this.#session = new Session(owner, session, 0);
  }

  get sessionId(): bigint {
    return this.#session.key.id;
  }

  get key(): SessionKey {
    return this.#session.key;
  }

  get timeoutMs(): number {
    return this.#session.timeoutMs;
  }

  get assuredUntil(): number {
    return this.#assuredUntil;
  }

  get isConnected(): boolean {
    return this.#session.address !== undefined;
  }

  /** Whether it has ended or is closing, and so takes no more requests. */
  get isOver(): boolean {
    return this.#session.signal.aborted;
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  get pendingCount(): number {
    return this.#pending.length;
  }

  get connection(): SimConnection {
    return this.connections.at(-1)!;
  }

  submit(operation: Operation): Call {
    const call = new Call(requestFor(operation));
    this.#pending.push({ operation, call });
    this.#session.send(
      shippedOperationFor(operation, this.#context, this.#onEvent),
      (value) => this.#settled(call, { value }),
      (error) => this.#settled(call, { error: error as RookeryError }),
    );
    return call;
  }

  close(): void {
    this.#session.close(CLOSED, () => {});
  }

  /** As if its process had been killed. */
  abandon(): void {
    this.#session.end(CLOSED);
  }

  /** The network breaks its connection. With `tells` false, the member does not hear of it. */
  reset(tells: boolean): void {
    this.connections.at(-1)?.close(tells);
    this.#socketListener?.closed(RESET);
  }

  received(frame: Received, bytes: Buffer): void {
    const owed = frame.kind === 'event' && this.#watches.fired(frame.event) ? [eventFor(frame.event)] : [];
    this.#socketListener!.received(writer.buffer(bytes).take());
    checkSame(this.#told.splice(0), owed, 'client', 'a listener is told of just the events it watches for', this.name);
    if (frame.kind === 'reply') this.#answered(frame.call);
    this.#followLease();
    this.listener?.(frame);
  }

  dropped(): void {
    this.#world.trace?.(this.name, 'is dropped');
    this.listener?.('dropped');
    this.#socketListener!.closed(RESET);
  }

  readonly #onEvent = (event: WatchEvent): void => void this.#told.push(event);

  #open(memberName: string, listener: SocketListener): Socket {
    const member = this.#world.members.find(({ name }) => name === memberName)!;
    const connection = new SimConnection(this.#world, this, member);
    this.connections.push(connection);
    this.#socketListener = listener;
    this.#sentCount = 0;
    this.#isRestoring = true;
    this.#restored = new WatchSet().lists();
    const frames = new FrameSplitter(2 ** 30);
    let hasSentHandshake = false;
    return {
      write: (bytes) => {
        if (hasSentHandshake) frames.push(bytes);
        hasSentHandshake = true;
        for (let frame; (frame = frames.next()) !== undefined;) connection.expect(frame.int(), this.#identify(frame));
        connection.write(bytes);
      },
      destroy: () => connection.close(true),
    };
  }

  /** Which call a frame carries. It is one of the client's own, or else must be the application's next. */
  #identify(frame: Reader): Call {
    const opcode = frame.int();
    if (opcode === Op.Ping) return new Call<unknown>(requests.ping());
    if (opcode === Op.Auth) return new Call<unknown>(requests.auth('digest', ''));
    if (opcode === Op.Sync && this.#isRestoring) return this.#record({ kind: 'sync', path: '/' });
    if (opcode === Op.CloseSession) return this.#record({ kind: 'close' });
    if (opcode === Op.SetWatches || opcode === Op.SetWatches2) return this.#identifyRestoration(frame);
    if (opcode === Op.GetData && frame.string() === CAPABILITIES_PATH) {
      this.#isRestoring = false;
      const sorted = (lists: Record<string, readonly string[]>) => Object.values(lists).map((each) => each.toSorted());
      checkSame(sorted(this.#restored), sorted(this.#watches.lists()), 'client', 'every watch is restored', this.name);
      return new Call<unknown>(requests.getData(CAPABILITIES_PATH));
    }
    const next = this.#pending[this.#sentCount++];
    const once = opcode === Op.Once ? readOnceHeader(frame) : undefined;
    const isNext = next !== undefined && next.call.request.op === (once?.opcode ?? opcode);
    check(isNext, 'client', 'unanswered requests are sent in the order of the calls', [this.name, opcode]);
    const { operation, call } = next;
    if (call.timesSent === 0) this.#record(operation, call).requestId = once?.requestId;
    check(call.requestId === once?.requestId, 'client', 'a write is sent again under its first id', operation);
    return call;
  }

  #identifyRestoration(frame: Reader): Call {
    const since = frame.long();
    const next = () => (frame.remaining > 0 ? frame.strings() : []);
    const lists = { data: next(), exist: next(), children: next(), persistent: next(), recursive: next() };
    const isExact = since >= this.#settledZxid && since <= this.#watchedZxid;
    check(isExact, 'client', 'watches are restored from a zxid through which every event has come', [this.name, since]);
    this.#restored = lists;
    return this.#record({ kind: 'setWatches', since, lists });
  }

  #record(operation: Operation, call = new Call(requestFor(operation))): Call {
    this.#history.issued.set(call, { operation, client: this, connection: this.connection, call });
    return call;
  }

  #answered(call: Call): void {
    const { op } = call.request;
    if (op !== Op.Ping && op !== Op.Auth && op !== Op.SetWatches2) this.#watchedZxid = call.reply!.zxid;
    check(this.#pending[0]?.call !== call, 'client', 'a request is settled by its reply', this.name);
    call.onReply?.(call.reply!);
  }

  #settled(call: Call, outcome: Outcome): void {
    const oldest = this.#pending.shift();
    check(oldest?.call === call, 'client', 'requests are settled once, in the order of the calls', this.name);
    checkOutcome(oldest.operation, call, outcome);
    this.#sentCount--;
    call.isLost = call.reply === undefined;
    if (call.reply === undefined) return;
    this.#settledZxid = call.reply.zxid;
    this.#watches.answered(oldest.operation, call.reply.code);
  }

  /** Holds on to the lease's signal as a lock does, and notes when it aborts. */
  #followLease(): void {
    const assurance = this.#hasEnded ? undefined : this.#session.assurance;
    if (assurance === undefined || assurance === this.#assurance || assurance.aborted) return;
    this.#assurance = assurance;
    this.#assuredUntil = Infinity;
    assurance.addEventListener('abort', () => this.#loseAssurance());
  }

  #loseAssurance(): void {
    if (this.#assuredUntil < Infinity) return;
    // A member's stall makes every simulated timer late. That is not the client's fault, so the due time counts.
    const { clock } = this.#world;
    const until = (this.#assuredUntil = clock.dueAt);
    // What an abort listener throws would not reach the run, so the check comes just after it.
    clock.at(0, () => checkLease(this, until));
  }

  #ended({ message }: RookeryError): void {
    this.#world.trace?.(this.name, 'ends', message);
    this.#hasEnded = true;
    this.#loseAssurance();
    check(this.#pending.length === 0, 'client', "a session's end settles every request", this.name);
  }
}
