import assert from 'node:assert';
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConnectionClosedError, type Ensemble, requests, type WireClient } from '@rookery/harness';
import { ANY_VERSION, Code, CreateMode } from '@rookery/protocol';
import type { Register } from './register.js';

export const SESSION_TIMEOUT_MS = 10_000;
const PATIENCE_MS = SESSION_TIMEOUT_MS / 4;
const PAUSE_MS = 25;
const VALUE_BYTES = 600;
const KEPT_ITEMS = 200;

export const pick = <T>(items: readonly T[]) => items[randomInt(items.length)];

/** A client that moves between members, and checks every answer against what it and the others have seen. */
export class Worker {
  readonly counts = { acknowledged: 0, reads: 0, events: 0, reconnects: 0, expiries: 0 };
  /** Nodes whose create was acknowledged and whose delete was never sent, oldest first. */
  readonly items: string[] = [];
  /** Nodes whose create or delete got no answer. */
  readonly itemsInDoubt = new Set<string>();
  readonly #seenVersions = new Map<Register, number>();
  /** The version at which each watch of this connection was set. */
  readonly #watched = new Map<string, number>();
  #client: WireClient | undefined;
  #session: WireClient['session'] | undefined;
  #hasEphemeral = false;
  #lastZxid = 0;
  /** When the last request that got an answer was sent. The session lasts at least its timeout from then. */
  #aliveAt = 0;
  #serial = 0;

  constructor(
    readonly name: string,
    readonly ensemble: Ensemble,
    readonly registers: readonly Register[],
  ) {}

  get sessionId() {
    return this.#session?.sessionId;
  }

  async run(stop: AbortSignal) {
    while (!stop.aborted) {
      const startedAt = performance.now();
      try {
        this.#client ??= await this.#connect();
        if (this.#client !== undefined) await this.#round(this.#client);
        if (this.#client !== undefined) this.#aliveAt = startedAt;
      } catch (error) {
        if (!(error instanceof ConnectionClosedError)) throw error;
        this.#client = undefined;
      }
      await sleep(PAUSE_MS);
    }
    this.#client?.drop();
  }

  async #connect() {
    const client = await pick(this.ensemble.members).connect({
      ...this.#session,
      timeoutMs: SESSION_TIMEOUT_MS,
      lastZxidSeen: this.#lastZxid,
      silenceMs: PATIENCE_MS,
    });
    this.#watched.clear();
    this.counts.reconnects++;
    if (client.session.timeoutMs > 0) {
      this.#session = client.session;
      return client;
    }
    const silentMs = performance.now() - this.#aliveAt;
    assert(silentMs >= SESSION_TIMEOUT_MS, `the session of ${this.name} expired after only ${silentMs} ms`);
    this.counts.expiries++;
    this.#session = undefined;
    this.#hasEphemeral = false;
    return undefined;
  }

  /** One pipelined burst. */
  async #round(client: WireClient) {
    const results = await Promise.allSettled([
      this.#write(client, pick(this.registers), false),
      this.#read(client, pick(this.registers), false),
      this.#write(client, pick(this.registers), true),
      this.#read(client, pick(this.registers), true),
      this.#addItem(client),
      this.#removeItem(client),
      this.#holdEphemeral(client),
    ]);
    const errors = results.flatMap((result) => (result.status === 'rejected' ? [result.reason] : []));
    if (errors.length > 0) throw errors.find((error) => !(error instanceof ConnectionClosedError)) ?? errors[0];
  }

  async #send(client: WireClient, request, ...allowedCodes: number[]) {
    const reply = await client.send(request);
    assert([Code.Ok, ...allowedCodes].includes(reply.code), `${this.name}: opcode ${request.op} got ${reply.code}`);
    assert(reply.zxid >= this.#lastZxid, `${this.name} was answered from zxid ${reply.zxid} after ${this.#lastZxid}`);
    this.#lastZxid = reply.zxid;
    return reply;
  }

  async #write(client: WireClient, register: Register, isConditional: boolean) {
    const value = `${this.name}-${this.#serial++}`;
    const expected = isConditional ? register.version : ANY_VERSION;
    const write = register.beginWrite(value);
    const request = requests.setData(register.path, value.padEnd(VALUE_BYTES), expected);
    const { code, value: stat } = await this.#send(client, request, ...(isConditional ? [Code.BadVersion] : []));
    if (code !== Code.Ok) return write.refused();
    assert(!isConditional || stat.version === expected + 1, `a write for version ${expected} made ${stat.version}`);
    write.acknowledged(stat.version);
    this.counts.acknowledged++;
    this.#saw(client, register, stat.version);
  }

  async #read(client: WireClient, register: Register, isSynced: boolean) {
    const answered = register.beginRead(isSynced ? undefined : (this.#seenVersions.get(register) ?? 0));
    if (isSynced) client.send(requests.sync(register.path)).catch(() => {});
    const { value } = await this.#send(client, requests.getData(register.path, true));
    answered(value.stat.version, value.data.toString().trimEnd());
    this.counts.reads++;
    this.#saw(client, register, value.stat.version);
    this.#watched.set(register.path, value.stat.version);
  }

  /** A reply that shows a change to a watched node must have had its event before it. */
  #saw(client: WireClient, register: Register, version: number) {
    const { path } = register;
    assert(version >= (this.#seenVersions.get(register) ?? 0), `${this.name} saw ${path} go back to ${version}`);
    this.#seenVersions.set(register, version);
    if (version <= (this.#watched.get(path) ?? Infinity)) return;
    const index = client.events.findIndex((event) => event.path === path);
    assert(index >= 0, `${this.name} saw version ${version} of ${path} before its event`);
    client.events.splice(index, 1);
    this.#watched.delete(path);
    this.counts.events++;
  }

  async #addItem(client: WireClient) {
    const item = `${this.name}-${this.#serial++}`;
    this.itemsInDoubt.add(item);
    await this.#send(client, requests.create(`/items/${item}`, item));
    this.itemsInDoubt.delete(item);
    this.items.push(item);
    this.counts.acknowledged++;
  }

  /** A create that was lost fails here, some seconds later. */
  async #removeItem(client: WireClient) {
    if (this.items.length < KEPT_ITEMS) return;
    const item = this.items.shift()!;
    this.itemsInDoubt.add(item);
    await this.#send(client, requests.remove(`/items/${item}`, 0));
    this.itemsInDoubt.delete(item);
    this.counts.acknowledged++;
  }

  async #holdEphemeral(client: WireClient) {
    const path = `/sessions/${this.sessionId}`;
    if (this.#hasEphemeral) await this.#send(client, requests.exists(path));
    else await this.#send(client, requests.create(path, '', { mode: CreateMode.Ephemeral }), Code.NodeExists);
    this.#hasEphemeral = true;
  }
}
