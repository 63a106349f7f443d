import {
  type Ensemble,
  type Member,
  type Reply,
  type Request,
  requests,
  type WatchEvent,
  type WireClient,
} from '@rookery/harness';
import { Code, Xid } from '@rookery/protocol';
import { asOf38, asOf39, readableOnly } from './corrections.js';
import { Normalizer } from './normalizer.js';
import { type Call, SESSIONS, type Step, SUPER_USER } from './steps.js';

const SESSION = { record: true, timeoutMs: 600_000 };

/** Plays steps on one ensemble, and tells what each session saw in a form that can be compared with another's. */
export class Player {
  readonly normalizer = new Normalizer();
  readonly #ensemble;
  readonly #clients: WireClient[] = [];
  /** The zxid reached before each step. */
  readonly #zxids = [0];
  #inspector!: WireClient;

  constructor(ensemble: Ensemble) {
    this.#ensemble = ensemble;
  }

  async open() {
    for (let session = 0; session < SESSIONS; session++) await this.#openSession(session, session);
    await this.openInspector();
  }

  /** The super user, who sees the whole tree. */
  async openInspector() {
    this.#inspector = await (await this.#ensemble.leader()).connect({ ...SESSION, record: false });
    await this.#inspector.call(requests.auth('digest', SUPER_USER));
  }

  sessionsOn(member: Member) {
    return this.#clients.flatMap((client, session) => (client.socket.remotePort === member.port ? session : []));
  }

  /** Resumes sessions that have lost their member. */
  move(sessions: number[]) {
    return Promise.all(sessions.map((session) => this.#resume(session, session)));
  }

  async play(step: Step) {
    const outcome = await this.#act(step);
    // The sync carries every session past the step, wherever it is connected, so that all events have arrived.
    await Promise.all(this.#clients.map((client) => client.call(requests.sync('/'))));
    const heard = this.#clients.map((client) => client.received.splice(0).slice(0, -1).map(describeEvent));
    this.#zxids.push(Math.min(...this.#clients.map((client) => client.lastZxid)));
    // A session's ephemerals go in no set order.
    return { outcome, heard: step.kind === 'replace' ? heard.map((events) => events.sort()) : heard };
  }

  /** Every node but /zookeeper and below, with its data, ACL and Stat. */
  async tree() {
    await this.#inspector.call(requests.sync('/'));
    const nodes = [];
    for (const path of await this.paths()) {
      const [data, acl] = await Promise.all([
        this.#inspector.send(requests.getData(path)),
        this.#inspector.call(requests.getAcl(path)),
      ]);
      nodes.push(this.normalizer.normalize({ path, ...data.value, acl: acl.acl }, data.zxid));
    }
    return nodes;
  }

  async paths(parent = ''): Promise<string[]> {
    const names = await this.#inspector.call(requests.getChildren(parent || '/'));
    const children = names
      .sort()
      .map((name) => `${parent}/${name}`)
      .filter((path) => path !== '/zookeeper');
    return [...children, ...(await Promise.all(children.map((child) => this.paths(child)))).flat()];
  }

  async #act(step: Step) {
    const client = this.#clients[step.session]!;
    switch (step.kind) {
      case 'pipeline':
        return this.#pipeline(client, step.calls);
      case 'resume': {
        const refusal =
          step.wrongPasswordFirst && (await this.#refusal(client, step.member, { password: Buffer.alloc(16, 7) }));
        return [refusal, await this.#resume(step.session, step.member)];
      }
      case 'failAuth': {
        const { code } = await client.send(requests.auth('unknown', 'x'));
        await client.closed;
        return [code, await this.#resume(step.session, step.member)];
      }
      case 'replace': {
        const { code } = await client.send(requests.closeSession());
        await client.closed;
        const refusal = await this.#refusal(client, step.member);
        await this.#openSession(step.session, step.member);
        return [code, refusal];
      }
    }
  }

  async #pipeline(client: WireClient, calls: Call[]) {
    const replies = await Promise.all(calls.map((call) => client.send(this.#request(call))));
    const isApache = this.#ensemble.kind === 'apache';
    const seen: unknown[] = [];
    let events: WatchEvent[] = [];
    let zxid = 0;
    for (const item of client.received.splice(0)) {
      if (!('xid' in item)) {
        events.push(item);
        continue;
      }
      // A ping's reply may overtake, and no client reads its zxid.
      if (item.xid === Xid.Ping && item.code === Code.Ok) continue;
      if (item.zxid < zxid) seen.push(`the zxid went back from ${zxid} to ${item.zxid}`);
      zxid = item.zxid;
      const i = replies.indexOf(item);
      const call = calls[i]!;
      if (isApache && call[0] === 'setWatches') events = readableOnly(events, calls[i + 1]!, replies[i + 1]!);
      const { code, value } = isApache ? asOf39(call, item, replies[i + 1]) : asOf38(call, item);
      seen.push(...events.splice(0).map(describeEvent));
      seen.push({ call: `${i} ${call[0]}`, code, value: this.normalizer.normalize(value, zxid) });
    }
    return [...seen, ...events.map(describeEvent)];
  }

  #request([name, ...args]: Call): Request {
    if (name === 'multi' || name === 'multiRead') args[0] = (args[0] as Call[]).map((part) => this.#request(part));
    if (name === 'setWatches') args[0] = this.#zxids[args[0] as number];
    return (requests[name] as (...args: unknown[]) => Request)(...args);
  }

  #member(index: number) {
    const running = this.#ensemble.members.filter((member) => member.running);
    return running[index % running.length]!;
  }

  async #openSession(session: number, member: number) {
    const client = await this.#member(member).connect(SESSION);
    this.normalizer.addSession(client.session.sessionId);
    this.#clients[session] = client;
  }

  /** A member that lags would turn a client away that has seen more, so these claim to have seen nothing. */
  #reconnect(client: WireClient, member: number, options = {}) {
    return client.resume(this.#member(member).port, { lastZxidSeen: 0, ...options });
  }

  async #resume(session: number, member: number) {
    const before = this.#clients[session]!;
    const after = (this.#clients[session] = await this.#reconnect(before, member));
    const { sessionId, password, timeoutMs } = after.session;
    return {
      timeoutMs,
      sameId: sessionId === before.session.sessionId,
      samePassword: password.equals(before.session.password),
    };
  }

  async #refusal(client: WireClient, member: number, options = {}) {
    const refused = await this.#reconnect(client, member, options);
    if (refused.session.timeoutMs === 0) await refused.closed;
    return refused.session;
  }
}

function describeEvent(item: Reply | WatchEvent) {
  const { type, state, path } = item as WatchEvent;
  return `event ${type} in state ${state} on ${JSON.stringify(path)}`;
}
