import { type MemberId, Membership, type MemberSpec } from '@rookery/consensus';
import { requests } from '@rookery/harness';
import { type ConnectRequest, DEFAULT_MAX_FRAME_BYTES } from '@rookery/protocol';
import { Ledger } from './checks/ledger.js';
import { LeaseCheck } from './checks/leases.js';
import { storedBeforeSaid } from './checks/stored.js';
import { check } from './checks/violation.js';
import { SimClient } from './clients/client.js';
import { type ClientRecord, History } from './clients/history.js';
import { ShippedClient, type ShippedOptions } from './clients/shipped-client.js';
import type { User } from './clients/users.js';
import type { Settings } from './world/environment.js';
import { SimMember } from './world/member.js';
import type { Machine, Route } from './world/network.js';
import { parseMembers, specFor } from './world/roles.js';
import type { Unsynced } from './world/storage.js';
import { World } from './world/world.js';

const DEFAULTS: Settings = {
  seed: 1,
  heartbeatMs: 50,
  electionTimeoutMs: 800,
  openingCounter: 0,
  minSessionTimeoutMs: 4000,
  maxSessionTimeoutMs: 40_000,
  maxFrameBytes: DEFAULT_MAX_FRAME_BYTES,
  maxWatchBytes: 1 << 30,
  ttlNodesEnabled: false,
  containerCheckIntervalMs: 60_000,
  containerMaxNeverUsedMs: 0,
  skipAcl: false,
  superDigest: undefined,
  digestAlgorithm: 'sha1',
  snapshotAfterBytes: 64 << 20,
  reconfigEnabled: false,
  readOnlyModeEnabled: false,
  minVoters: 1,
  parseMembers,
  networkDelayMs: 0.5,
  diskDelayMs: 2,
  snapshotsRetained: 2,
  entriesRetained: 0,
  encodesMessages: true,
  stallChance: 0,
  trace: undefined,
};
const PATIENCE_MS = 120_000;

export interface ClusterOptions extends Partial<Settings> {
  /** Their ids, or how many there are. */
  readonly voters?: number | readonly number[];
  /** How many more members never vote, and how many more wait to be added, with their own lines in their files. */
  readonly observers?: number;
  readonly joiners?: number;
  /** Made by `start`, in this order. */
  readonly nodes?: readonly string[];
}

/** An ensemble of real replicas in a simulated world. Time passes only inside the `run` methods and those that wait. */
export class SimCluster {
  readonly world: World;
  readonly ledger: Ledger;
  readonly members: readonly SimMember[];
  readonly clients: ClientRecord[] = [];
  /** The memberships that an unanswered reconfig has asked for, and that may yet take effect. */
  readonly askedMemberships = new Set<Membership>();

  /** A cluster with every member ready. */
  static start(options: ClusterOptions = {}): SimCluster {
    const cluster = new SimCluster(options);
    cluster.restart(...cluster.members);
    cluster.settle();
    if (options.nodes === undefined) return cluster;
    const client = cluster.connect(cluster.leader());
    for (const path of options.nodes) client.ask(requests.create(path));
    client.ask(requests.closeSession());
    cluster.settle();
    return cluster;
  }

  /** A cluster with empty disks, and every member down. */
  constructor({ voters = 3, observers = 0, joiners = 0, ...settings }: ClusterOptions = {}) {
    const ids = typeof voters === 'number' ? Array.from({ length: voters }, (_, index) => index + 1) : voters;
    this.world = new World({ ...DEFAULTS, ...settings });
    const extraIds = Array.from({ length: observers + joiners }, (_, index) => Math.max(...ids) + 1 + index);
    const listed = [
      ...ids.map((id) => specFor(id, true)),
      ...extraIds.splice(0, observers).map((id) => specFor(id, false)),
    ];
    const joining = [...listed, ...extraIds.map((id) => specFor(id, true))];
    // Members with no address are not written to /zookeeper/config. That spares a txn in runs that have no reconfig.
    const file = (specs: MemberSpec[]): Membership =>
      new Membership(this.world.settings.reconfigEnabled ? specs : specs.map((spec) => ({ ...spec, address: '' })));
    for (const { id } of joining) {
      this.world.members.push(new SimMember(this.world, id, file(extraIds.includes(id) ? joining : listed)));
    }
    this.members = this.world.members;
    this.ledger = new Ledger(this.world);
    this.world.observers.push(this.ledger, new LeaseCheck(this.world), storedBeforeSaid);
  }

  get now(): number {
    return this.world.clock.now;
  }

  member(id: MemberId): SimMember {
    return this.members.find((member) => member.id === id)!;
  }

  /** Of the members that believe they lead, the one of the latest epoch. */
  findLeader(): SimMember | undefined {
    const leaders = this.members.filter((member) => member.isLeading);
    return leaders.sort((one, other) => other.replica.consensus.epoch - one.replica.consensus.epoch)[0];
  }

  /** Waits for one if there is none. */
  leader(): SimMember {
    this.runUntil(() => this.findLeader() !== undefined);
    return this.findLeader()!;
  }

  /** The members that are up, but for the leader. */
  followers(): SimMember[] {
    const leader = this.leader();
    return this.members.filter((member) => member.isUp && member !== leader);
  }

  follower(): SimMember {
    return this.followers()[0]!;
  }

  /** A client with no connection yet. */
  newClient(timeoutMs = 10_000, user?: User): SimClient {
    const client = new SimClient(this.world, `c${this.clients.length + 1}`, timeoutMs, user);
    this.clients.push(client);
    return client;
  }

  /** A session of the client that ships. It connects to any member by itself, and records its requests in `history`. */
  newShippedClient(options: ShippedOptions = { timeoutMs: 10_000 }, history = new History()): ShippedClient {
    const client = new ShippedClient(this.world, history, `c${this.clients.length + 1}`, options);
    this.clients.push(client);
    return client;
  }

  /** A new client, once its handshake is answered or refused. */
  connect(member: SimMember, handshake: Partial<ConnectRequest> = {}): SimClient {
    return this.move(this.newClient(handshake.timeoutMs), member, handshake);
  }

  /** Reconnects a client, and waits until its handshake is answered or refused. */
  move(client: SimClient, member: SimMember, handshake: Partial<ConnectRequest> = {}): SimClient {
    client.moveTo(member, handshake);
    this.runUntil(() => client.state !== 'connecting');
    return client;
  }

  /** As kill -9: connections are reset, and writes in flight still reach the disk. */
  crash(...members: SimMember[]): void {
    for (const member of members) member.process?.end('crash', 'kept');
  }

  /** Connections fall silent. */
  powerCut(member: SimMember, unsynced: Unsynced = 'dropped'): void {
    member.process?.end('power cut', unsynced);
  }

  /** Stops a member and empties its disk. A `repairing` one knows that it once had data. */
  wipe(member: SimMember, dataStatus: 'new' | 'repairing' = 'new'): void {
    this.crash(member);
    member.note('erasing');
    member.disk.erase(dataStatus);
  }

  /** Starts those that are down. */
  restart(...members: SimMember[]): void {
    for (const member of members) member.start();
  }

  /** As SIGTERM. The member is down some time later. */
  retire(member: SimMember): void {
    member.process?.retire();
  }

  /** As SIGSTOP. */
  pause(member: SimMember): void {
    this.world.trace?.(member.name, 'pauses');
    member.process?.pause();
  }

  resume(member: SimMember): void {
    this.world.trace?.(member.name, 'resumes');
    member.process?.resume();
  }

  /** One direction between two members, or a member and a client: set its `delayMs`, `cut` it or `mend` it. */
  route(from: Machine, to: Machine): Route {
    return this.world.network.route(from, to);
  }

  /** Cuts both directions between `side` and `others`, which by default are the remaining members. */
  partition(side: readonly Machine[], others?: readonly Machine[]): void {
    for (const other of others ?? this.members.filter((member) => !side.includes(member))) {
      for (const machine of side) {
        this.route(machine, other).cut();
        this.route(other, machine).cut();
      }
    }
  }

  /** Resets the connection between two members, which then make a new one. */
  breakLink(one: SimMember, other: SimMember): void {
    one.process?.mesh.reset(other);
  }

  /** Ends every cut and every added delay. */
  heal(): void {
    this.world.network.heal();
  }

  stepWallClock(member: SimMember, byMs: number): void {
    member.wallOffsetMs += byMs;
  }

  run(durationMs: number): void {
    for (const limit = this.now + durationMs; this.world.clock.tick(limit);) continue;
  }

  /** Asks after every event, so it can stop between any two. Throws if the time runs out. */
  runUntil(holds: () => boolean, withinMs = PATIENCE_MS): void {
    for (const limit = this.now + withinMs; !holds();) {
      if (!this.world.clock.tick(limit)) check(holds(), 'progress', `within ${withinMs} ms ${String(holds)}`);
    }
  }

  /** Runs until the members that are up and not paused are ready, idle, and at the same zxid. */
  settle(members = this.members.filter(({ process }) => process?.isPaused === false)): void {
    const isAt = ({ process }: SimMember, zxid: number): boolean => {
      if (process === undefined) return true;
      const { replica } = process;
      const { isInStep, consensus } = replica;
      const { appliedZxid, lastZxid } = consensus.log;
      if (!isInStep || appliedZxid !== zxid || lastZxid !== zxid) return false;
      return replica.status().forwarded === 0 && !process.storage.isDoing('ballot');
    };
    // Long enough for requests, replies and news of a crash to cross the network.
    const quietMs = this.world.settings.heartbeatMs;
    for (let zxid = -1; zxid !== this.ledger.lastZxid || !members.every((member) => isAt(member, zxid));) {
      this.runUntil(() => members.every((member) => isAt(member, this.ledger.lastZxid)));
      zxid = this.ledger.lastZxid;
      this.run(quietMs);
    }
  }

  /** The sorted names, read through a session of its own on each member that is up. Throws if they differ. */
  agreedChildren(path: string): string[] | undefined {
    return this.#agreed((client) => client.ask(requests.getChildren(path)).value?.sort());
  }

  /** Likewise the data, as text. Undefined if there is no such node. */
  agreedData(path: string): string | undefined {
    return this.#agreed((client) => client.ask(requests.getData(path)).value?.data?.toString());
  }

  #agreed<T>(read: (client: SimClient) => T): T {
    const up = this.members.filter((member) => member.isUp && !member.replica.isRemoved);
    const answers = up.map((member) => {
      // Where no log is retained, a member that is still behind takes a snapshot, and that would end the connection.
      this.runUntil(() => up.every(({ replica }) => replica.state.appliedZxid <= member.replica.state.appliedZxid));
      const client = this.connect(member);
      const answer = read(client);
      client.ask(requests.closeSession());
      return answer;
    });
    check(new Set(answers.map((answer) => JSON.stringify(answer))).size === 1, 'agreement', 'reads agree', answers);
    return answers[0]!;
  }
}
