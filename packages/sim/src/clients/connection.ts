import { readEvent, readReply, readReplyHeader, type WatchEvent, writeRequestFrame } from '@rookery/harness';
import {
  type ConnectResponse,
  type FeedDelivery,
  FrameSplitter,
  Queue,
  readConnectResponse,
  readDelivery,
  type Reader,
  Writer,
  Xid,
} from '@rookery/protocol';
import { check } from '../checks/violation.js';
import type { SimMember } from '../world/member.js';
import type { Machine } from '../world/network.js';
import type { SimProcess } from '../world/process.js';
import { ServerSocket, type Written } from '../world/socket.js';
import type { World } from '../world/world.js';
import type { Call } from './call.js';

/** A frame from the member. `sentAt` is when its request left the client, and `writtenAt` when it left the member. */
export type Received =
  | { kind: 'handshake'; response: ConnectResponse; sentAt: number; writtenAt: number; bytes: number }
  | { kind: 'reply'; call: Call; sentAt: number; writtenAt: number }
  | { kind: 'event'; event: WatchEvent }
  | { kind: 'delivery'; delivery: FeedDelivery };

export interface ConnectionOwner extends Machine {
  /** `bytes` is the frame as it came, without its length. */
  received(frame: Received, bytes: Buffer): void;
  /** The member has closed it. */
  dropped(): void;
}

interface Sent {
  readonly xid: number;
  readonly call: Call;
  readonly sentAt: number;
}

const writer = new Writer();

/** The client's end of one connection. It pairs replies with requests, and keeps all that it receives. */
export class SimConnection {
  readonly #world: World;
  readonly #owner: ConnectionOwner;
  readonly #socket: ServerSocket | undefined;
  readonly #frames = new FrameSplitter(2 ** 30);
  readonly #inTurn = new Queue<Sent>();
  /** Pings and credentials may be answered ahead of earlier requests. */
  readonly #outOfTurn = new Queue<Sent>();
  readonly member: SimMember;
  readonly process: SimProcess | undefined;
  readonly openedAt: number;
  readonly received: Received[] = [];
  sentAt: number;
  heardAt: number;
  nextXid = 1;
  isClosed = false;

  constructor(world: World, owner: ConnectionOwner, member: SimMember) {
    this.#world = world;
    this.#owner = owner;
    this.member = member;
    this.process = member.process;
    this.openedAt = this.sentAt = this.heardAt = world.clock.now;
    this.#socket = this.process && new ServerSocket(world, owner, this.process, (output) => this.#receive(output));
    if (this.#socket === undefined) world.clock.after(world.settings.networkDelayMs, () => this.#receive('end'));
    world.trace?.(owner.name, 'connects to', member.name);
  }

  /** The member's answer to the handshake, once it has come. */
  get handshake(): ConnectResponse | undefined {
    const [first] = this.received;
    return first?.kind === 'handshake' ? first.response : undefined;
  }

  get isReadOnly(): boolean {
    return this.handshake?.readOnly === true;
  }

  get unanswered(): Call[] {
    return [...this.#inTurn, ...this.#outOfTurn].map(({ call }) => call);
  }

  /** Sends bytes as they are. */
  write(bytes: Buffer): void {
    this.sentAt = this.#world.clock.now;
    this.#socket?.in.send(bytes);
  }

  send(call: Call): void {
    const xid = call.request.xid ?? this.#takeXid();
    this.expect(xid, call);
    this.write(writeRequestFrame(writer, xid, call.request).take());
  }

  /** Notes a request whose frame the caller writes itself. */
  expect(xid: number, call: Call): void {
    const { now } = this.#world.clock;
    call.sentAt ??= now;
    call.timesSent++;
    this.#queueOf(xid).push({ xid, call, sentAt: now });
    this.#world.trace?.(this.#owner.name, `> ${this.member.name}`, { xid, op: call.request.op, id: call.requestId });
  }

  /** With `tells` false it only stops listening, as a machine that has lost power does. */
  close(tells: boolean): void {
    if (tells && !this.isClosed) this.#socket?.in.send('end');
    this.isClosed = true;
  }

  #takeXid(): number {
    const xid = this.nextXid;
    this.nextXid = (xid + 1) | 0;
    return xid;
  }

  #queueOf(xid: number): Queue<Sent> {
    return xid === Xid.Ping || xid === Xid.Auth ? this.#outOfTurn : this.#inTurn;
  }

  #receive(output: Written | 'end'): void {
    if (this.isClosed) return;
    if (output === 'end') {
      this.isClosed = true;
      return this.#owner.dropped();
    }
    this.heardAt = this.#world.clock.now;
    this.#frames.push(output.bytes);
    for (let frame = this.#frames.next(); frame !== undefined && !this.isClosed; frame = this.#frames.next()) {
      const bytes = frame.bytes.buffer.subarray(frame.at, frame.end);
      const received = this.#decode(frame, output.writtenAt);
      const { trace } = this.#world;
      trace?.(this.#owner.name, `< ${this.member.name}`, received.kind === 'reply' ? received.call.reply : received);
      this.received.push(received);
      this.#owner.received(received, bytes);
    }
  }

  #decode(frame: Reader, writtenAt: number): Received {
    if (this.received.length === 0) {
      const bytes = frame.remaining;
      return { kind: 'handshake', response: readConnectResponse(frame), sentAt: this.openedAt, writtenAt, bytes };
    }
    const header = readReplyHeader(frame);
    if (header.xid === Xid.Event) return { kind: 'event', event: readEvent(frame, header) };
    if (header.xid === Xid.Changes) return { kind: 'delivery', delivery: readDelivery(frame) };
    const sent = this.#queueOf(header.xid).shift();
    check(sent?.xid === header.xid, 'session order', 'requests are answered in the order sent', header);
    const { call, sentAt } = sent;
    call.reply = readReply(frame, header, call.request);
    call.answeredAt = this.heardAt;
    return { kind: 'reply', call, sentAt, writtenAt };
  }
}
