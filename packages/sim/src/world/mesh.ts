import type { VersionRange } from '@rookery/codec';
import type { MemberId, Membership } from '@rookery/consensus';
import { type Clock, Gossip, Link, Mesh, type MeshHost, type Vitals } from '@rookery/mesh';
import type { PeerMessage, Replica } from '@rookery/replica';
import { type Acceptor, type ChannelOwner, type PeerMachine, SimChannel } from './channel.js';
import type { Ending, Environment } from './environment.js';
import { framingFor, isNextRelease } from './framing.js';

const MAX_STRANGERS = 8;
const HALF_OPEN_CHANCE = 0.3;
/** Nothing is decided by what a keep-alive says. */
const VITALS: Vitals = {
  type: 'vitals',
  role: 'simulated',
  page: undefined,
  appliedZxid: 0,
  connections: 0,
  uptimeMs: 0,
  requests: 0,
  commits: 0,
  commitSumMs: 0,
  lags: [],
};

export interface MeshMachine extends PeerMachine {
  readonly id: MemberId;
  readonly membership: Membership;
  readonly versions: VersionRange;
  readonly process: MeshProcess | undefined;
  logLink(fields: object, message: string): void;
}

interface MeshProcess {
  readonly member: MeshMachine;
  readonly replica: Replica;
  readonly mesh: SimMesh;
  deliver(source: object, input: () => void): void;
  sent(to: MemberId, message: PeerMessage): void;
  heard(from: MeshProcess): void;
}

type MeshWorld = Environment & { readonly members: readonly MeshMachine[] };

/** Joins a process's real mesh to the simulated network, and shows the observers what passes through it. */
export class SimMesh implements ChannelOwner<unknown> {
  readonly #world: MeshWorld;
  readonly #process: MeshProcess;
  readonly #mesh: Mesh;
  readonly #channels = new Set<SimChannel<unknown>>();
  readonly member: MeshMachine;
  /** The sender of the input that is being read, until the observers have been told of it. */
  #sender: MeshProcess | undefined;

  constructor(world: MeshWorld, process: MeshProcess, clock: Clock) {
    const { id, versions, membership } = (this.member = process.member);
    const { electionTimeoutMs } = world.settings;
    const release = isNextRelease(versions) ? 'next' : 'current';
    this.#world = world;
    this.#process = process;
    this.#mesh = new Mesh(
      { id, release, listed: membership.members, electionTimeoutMs, maxStrangers: MAX_STRANGERS },
      this.#host(clock),
    );
  }

  start(): void {
    if (this.#world.members.length > 1) this.#mesh.start();
  }

  isLinkedTo(peer: MeshMachine): boolean {
    return this.#mesh.isLinkedTo(peer.id);
  }

  send(to: MemberId, message: PeerMessage): void {
    if (this.#mesh.isLinkedTo(to)) {
      this.#world.trace?.(this.member.name, `> m${to} ${message.type}`, message);
      this.#process.sent(to, message);
    }
    this.#mesh.send(to, message);
  }

  hasRoom(to: MemberId): boolean {
    return this.#mesh.hasRoom(to);
  }

  flush(): void {
    this.#mesh.flush();
  }

  /** Breaks the connections to `peer`, losing some of what is in flight. */
  reset(peer: MeshMachine, leavesHalfOpen = this.#world.random.chance(HALF_OPEN_CHANCE)): void {
    for (const channel of this.#channels) if (channel.peer === peer) channel.reset(leavesHalfOpen);
  }

  end(ending: Ending): void {
    if (ending === 'retired') this.#mesh.close();
    for (const channel of this.#channels) channel.abandon(ending === 'power cut');
  }

  deliver(channel: SimChannel<unknown>, input: () => void): void {
    this.#process.deliver(channel, () => {
      const sender = channel.other?.owner as SimMesh | undefined;
      this.#sender = sender && sender.#process;
      input();
    });
  }

  closed(channel: SimChannel<unknown>): void {
    this.#channels.delete(channel);
  }

  #open(peer: PeerMachine, far: SimChannel<unknown> | Acceptor<unknown>): SimChannel<unknown> {
    const channel = new SimChannel(this.#world, this, peer, far);
    this.#channels.add(channel);
    return channel;
  }

  #linkOver(channel: SimChannel<unknown>): Link {
    return new Link(channel, framingFor(this.member.versions, this.#world.settings.encodesMessages));
  }

  #dial(id: MemberId): Link | undefined {
    const peer = this.#world.members.find((member) => member.id === id);
    return peer && this.#linkOver(this.#open(peer, (caller) => peer.process && peer.process.mesh.#accept(caller)));
  }

  /** As a kernel does, it accepts a call even while the process is paused. */
  #accept(caller: SimChannel<unknown>): SimChannel<unknown> {
    const channel = this.#open(caller.owner.member, caller);
    this.deliver(channel, () => this.#mesh.answer(this.#linkOver(channel)));
    return channel;
  }

  #receive(from: MemberId, message: PeerMessage): void {
    const sender = this.#sender;
    this.#sender = undefined;
    this.#world.trace?.(this.member.name, `< m${from} ${message.type}`);
    if (sender !== undefined) this.#process.heard(sender);
    this.#process.replica.receive(from, message);
  }

  #host(clock: Clock): MeshHost {
    const process = this.#process;
    const log = (fields: object, message: string): void => this.member.logLink(fields, message);
    return {
      clock,
      replica: {
        linkUp: (id, newestVersion) => process.replica.linkUp(id, newestVersion),
        linkDown: (id) => process.replica.linkDown(id),
        linkHasRoom: () => process.replica.linkHasRoom(),
        hearing: (from) => process.replica.hearing(from),
        receive: (from, message) => this.#receive(from, message),
      },
      gossip: new Gossip(clock, Infinity, () => VITALS),
      logger: { info: log, warn: log },
      ensembleId: () => process.replica.state.ensembleId,
      versions: () => process.replica.versions,
      consensus: () => process.replica.consensus,
      dial: (id) => this.#dial(id),
    };
  }
}
