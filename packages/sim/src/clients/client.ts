import { type Reply, type Request, requests, type WatchEvent } from '@rookery/harness';
import { type ConnectRequest, type ConnectResponse, PASSWORD_BYTES, type Zxid } from '@rookery/protocol';
import type { SimMember } from '../world/member.js';
import type { World } from '../world/world.js';
import { Call } from './call.js';
import { type ConnectionOwner, type Received, SimConnection } from './connection.js';
import { type Delivery, once } from './extensions.js';

export type ClientState = 'connecting' | 'connected' | 'disconnected' | 'expired';

/** One session. It pings by itself, and does nothing else unless told: no reconnection, and no restoring of watches. */
export class SimClient implements ConnectionOwner {
  readonly #world: World;
  /** Calls that wait for a connection. */
  #unsent: Call[] = [];
  #lastRequestId = 0;
  #answeredThrough = 0;
  readonly name: string;
  readonly connections: SimConnection[] = [];
  readonly events: WatchEvent[] = [];
  readonly deliveries: Delivery[] = [];
  state: ClientState = 'disconnected';
  sessionId = 0n;
  password: Buffer = Buffer.alloc(PASSWORD_BYTES);
  timeoutMs: number;
  lastZxidSeen: Zxid = 0;
  pings = true;
  /** Told of each frame once the client has taken it in, and when the member closes the connection. */
  listener: ((frame: Received | 'dropped') => void) | undefined;

  constructor(world: World, name: string, timeoutMs: number) {
    this.#world = world;
    this.name = name;
    this.timeoutMs = timeoutMs;
  }

  get connection(): SimConnection {
    return this.connections.at(-1)!;
  }

  /** Leaves any connection that it has, and opens or resumes its session on `member`. */
  moveTo(member: SimMember, overrides: Partial<ConnectRequest> = {}): this {
    const { sessionId, password, timeoutMs, lastZxidSeen } = this;
    this.disconnect();
    this.state = 'connecting';
    this.#world.trace?.(this.name, 'connects to', member.name);
    const request = { sessionId, password, timeoutMs, lastZxidSeen, ...overrides };
    this.connections.push(new SimConnection(this.#world, this, member, request));
    return this;
  }

  /** With `tells` false, the member does not hear of it. */
  disconnect(tells = true): void {
    if (this.state !== 'connecting' && this.state !== 'connected') return;
    this.state = 'disconnected';
    this.connection.close(tells);
    this.#unsent = [...this.connection.unanswered, ...this.#unsent].filter((call) => {
      call.isLost = call.requestId === undefined;
      return !call.isLost;
    });
  }

  /** Sent at once, or as soon as the client is connected. It is lost with its connection. */
  send<T>(request: Request<T>): Call<T> {
    return this.#submit(new Call(request));
  }

  /** A write that is sent again after each reconnection, and takes effect once. */
  sendOnce<T>(request: Request<T>): Call<T> {
    return this.#submit(new Call(request, ++this.#lastRequestId));
  }

  /** Sends a request and runs the cluster until it is answered. Throws if it is lost, or takes a minute. */
  ask<T>(request: Request<T>): Reply<T> {
    const { clock } = this.#world;
    const call = this.send(request);
    for (const limit = clock.now + 60_000; call.isPending && clock.tick(limit);) continue;
    if (call.reply === undefined) throw new Error(`${this.name} got no answer to opcode ${request.op}`);
    return call.reply;
  }

  received(frame: Received): void {
    if (frame.kind === 'handshake') return this.#greeted(frame.response, frame);
    if (frame.kind === 'event') this.events.push(frame.event);
    else if (frame.kind === 'delivery') this.deliveries.push(frame.delivery);
    else this.#answered(frame.call);
    this.listener?.(frame);
  }

  dropped(): void {
    this.#world.trace?.(this.name, 'is dropped');
    this.disconnect();
    this.listener?.('dropped');
  }

  #greeted({ sessionId, password, timeoutMs }: ConnectResponse, frame: Received): void {
    if (timeoutMs === 0) {
      this.disconnect();
      this.state = 'expired';
      for (const call of this.#unsent.splice(0)) call.isLost = true;
      return this.listener?.(frame);
    }
    Object.assign(this, { sessionId, password, timeoutMs, state: 'connected' });
    for (const call of this.#unsent.splice(0)) this.#submit(call);
    this.#keepAlive(this.connection);
    this.listener?.(frame);
  }

  #answered(call: Call): void {
    this.lastZxidSeen = Math.max(this.lastZxidSeen, call.reply!.zxid);
    this.#answeredThrough = call.requestId ?? this.#answeredThrough;
    call.onReply?.(call.reply!);
  }

  #submit<T>(typed: Call<T>): Call<T> {
    const call = typed as Call;
    const { request, requestId } = call;
    if (this.state === 'expired') call.isLost = true;
    else if (this.state !== 'connected') this.#unsent.push(call);
    else
      this.connection.send(call, requestId === undefined ? request : once(requestId, this.#answeredThrough, request));
    return typed;
  }

  #keepAlive(connection: SimConnection): void {
    if (connection.isClosed) return;
    const { clock } = this.#world;
    const intervalMs = this.timeoutMs / 3;
    if (this.pings && clock.now >= connection.sentAt + intervalMs) this.send(requests.ping());
    clock.at((this.pings ? connection.sentAt : clock.now) + intervalMs, () => this.#keepAlive(connection));
  }
}
