import { type Reply, type Request, requests, type WatchEvent, writeConnectFrame } from '@rookery/harness';
import {
  type ConnectRequest,
  type ConnectResponse,
  type FeedDelivery,
  PASSWORD_BYTES,
  Writer,
  type Zxid,
} from '@rookery/protocol';
import type { SimMember } from '../world/member.js';
import type { World } from '../world/world.js';
import { Call } from './call.js';
import { type ConnectionOwner, type Received, SimConnection } from './connection.js';
import type { ClientRecord } from './history.js';
import type { User } from './users.js';

export type ClientState = 'connecting' | 'connected' | 'disconnected' | 'expired';

/**
 * One session on bare connections. It pings by itself and does nothing else unless told: it does not reconnect, resend,
 * authenticate or restore watches.
 */
export class SimClient implements ClientRecord, ConnectionOwner {
  readonly #world: World;
  /** Calls that wait for a connection. */
  readonly #unsent: Call[] = [];
  readonly name: string;
  readonly user: User;
  readonly connections: SimConnection[] = [];
  readonly events: WatchEvent[] = [];
  readonly deliveries: FeedDelivery[] = [];
  state: ClientState = 'disconnected';
  sessionId = 0n;
  password: Buffer = Buffer.alloc(PASSWORD_BYTES);
  timeoutMs: number;
  lastZxidSeen: Zxid = 0;
  pings = true;
  /** Told of each frame once the client has taken it in, and when the member closes the connection. */
  listener: ((frame: Received | 'dropped') => void) | undefined;

  constructor(world: World, name: string, timeoutMs: number, user?: User) {
    this.user = user;
    this.#world = world;
    this.name = name;
    this.timeoutMs = timeoutMs;
  }

  get connection(): SimConnection {
    return this.connections.at(-1)!;
  }

  /** Its next handshake resumes this session. */
  adopt(sessionId: bigint, password: Buffer): void {
    this.sessionId = sessionId;
    this.password = password;
  }

  /** Leaves any connection that it has, and opens or resumes its session on `member`. */
  moveTo(member: SimMember, overrides: Partial<ConnectRequest> = {}): this {
    const { sessionId, password, timeoutMs, lastZxidSeen } = this;
    this.disconnect();
    this.state = 'connecting';
    const request = { sessionId, password, timeoutMs, lastZxidSeen, ...overrides };
    this.connections.push(new SimConnection(this.#world, this, member));
    this.connection.write(writeConnectFrame(new Writer(), request).take());
    return this;
  }

  /** With `tells` false, the member does not hear of it. */
  disconnect(tells = true): void {
    if (this.state !== 'connecting' && this.state !== 'connected') return;
    this.state = 'disconnected';
    this.connection.close(tells);
    for (const call of [...this.connection.unanswered, ...this.#unsent.splice(0)]) call.isLost = true;
  }

  /** Sent at once, or as soon as the client is connected. It is lost with its connection. */
  send<T>(request: Request<T>): Call<T> {
    return this.#submit(new Call(request));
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
      return this.listener?.(frame);
    }
    Object.assign(this, { sessionId, password, timeoutMs, state: 'connected' });
    for (const call of this.#unsent.splice(0)) this.#submit(call);
    this.#keepAlive(this.connection);
    this.listener?.(frame);
  }

  #answered(call: Call): void {
    this.lastZxidSeen = Math.max(this.lastZxidSeen, call.reply!.zxid);
    call.onReply?.(call.reply!);
  }

  #submit<T>(typed: Call<T>): Call<T> {
    const call = typed as Call;
    if (this.state === 'expired') call.isLost = true;
    else if (this.state !== 'connected') this.#unsent.push(call);
    else this.connection.send(call);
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
