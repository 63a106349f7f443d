import type { Socket } from 'node:net';
import { is, messageCodec } from '@rookery/codec';
import type { MemberId, Membership } from '@rookery/consensus';
import { type Logger, PEER_MESSAGES, type PeerMessage, type Replica } from '@rookery/replica';
import type { ServerConfig } from '../config/server-config.js';
import { socketBudget } from '../descriptors.js';
import { formatAddress } from '../listen.js';
import { Listeners } from '../listeners.js';
import { throttledWarnings } from '../logger.js';
import { opensPeerPort } from '../security/peer-policy.js';
import { type PeerTransport, peerTransport } from '../security/peer-transport.js';
import { Dialler } from './dialler.js';
import { type PeerRoute, peerRoutes } from './directory.js';
import { type Gossip, GOSSIP_MESSAGES } from './gossip.js';
import { greet } from './greeting.js';
import { Link } from './link.js';

/** A link is checked this many times in an election timeout, and dropped after this many checks with no input. */
const TICKS_PER_TIMEOUT = 2;
const MAX_SILENT_TICKS = 8;

const codec = messageCodec({ ...PEER_MESSAGES, ...GOSSIP_MESSAGES });

interface Peer {
  readonly link: Link;
  /** Whether it had data when the link was made. */
  readonly hadData: boolean;
  outbox: unknown[];
}

/** Keeps one link to each other member, and to any server that calls in order to join. Names are resolved on every call. */
export class Mesh {
  readonly #config: ServerConfig;
  readonly #replica: Replica;
  readonly #logger: Logger;
  readonly #gossip: Gossip;
  readonly #warn: Logger['warn'];
  readonly #transport: PeerTransport;
  /** Past this the oldest is dropped, so that idle strangers cannot keep a member out. */
  readonly #maxUngreeted: number;
  readonly #links = new Set<Link>();
  /** Calls from others, oldest first. */
  readonly #ungreeted = new Set<Link>();
  readonly #peers = new Map<MemberId, Peer>();
  #directory: { membership: Membership; routes: ReadonlyMap<MemberId, PeerRoute> } | undefined;
  #dialler: Dialler | undefined;
  #ticker: NodeJS.Timeout | undefined;
  #isClosed = false;
  readonly ports: Listeners;

  constructor(config: ServerConfig, replica: Replica, logger: Logger, gossip: Gossip) {
    this.#gossip = gossip;
    this.#config = config;
    this.#replica = replica;
    this.#logger = logger;
    this.#warn = throttledWarnings(logger);
    this.#transport = peerTransport(config, logger, (socket) => this.#answer(socket));
    this.#maxUngreeted = socketBudget(config.openFileLimit).strangers;
    this.ports = new Listeners('peers', config, logger, (socket) => this.#transport.accept(socket));
  }

  start(): void {
    const { myId, electionTimeoutMs } = this.#config;
    if (!opensPeerPort(this.#config) && this.#wanted().size === 0) return;
    this.#dialler = new Dialler(myId, {
      wanted: () => this.#wanted(),
      isLinkedTo: (id) => this.#peers.has(id),
      dial: (id, { host, port }, ended) =>
        this.#open(this.#transport.connect({ host, port }), id, formatAddress(host, port), ended),
    });
    this.#ticker = setInterval(() => this.#tick(), electionTimeoutMs / TICKS_PER_TIMEOUT);
  }

  get unreachable(): MemberId[] {
    return [...this.#wanted().keys()].filter((id) => !this.#peers.has(id));
  }

  get certificateExpiry(): number | undefined {
    return this.#transport.certificateExpiry();
  }

  get peerWithData(): MemberId | undefined {
    return [...this.#peers].find(([, { hadData }]) => hadData)?.[0];
  }

  send(to: MemberId, message: PeerMessage): void {
    this.#peers.get(to)?.outbox.push(codec.encode(message));
  }

  /** One frame, and so one write, for all that a step had to say to a member. */
  flush(): void {
    for (const peer of this.#peers.values()) {
      if (peer.outbox.length === 0) continue;
      peer.link.send(peer.outbox);
      peer.outbox = [];
    }
  }

  close(): void {
    this.#isClosed = true;
    clearInterval(this.#ticker);
    this.#dialler?.stop();
    this.#transport.close();
    this.ports.close();
    for (const link of this.#links) link.close('this member is stopping');
  }

  #wanted(): ReadonlyMap<MemberId, PeerRoute> {
    const { membership } = this.#replica.consensus;
    if (this.#directory?.membership !== membership) {
      this.#directory = { membership, routes: peerRoutes(this.#config, membership) };
    }
    return this.#directory.routes;
  }

  #answer(socket: Socket): void {
    const [oldest] = this.#ungreeted;
    if (this.#ungreeted.size >= this.#maxUngreeted) oldest!.close('too many callers have yet to say who they are');
    this.#open(socket, undefined, formatAddress(socket.remoteAddress, socket.remotePort), () => {});
  }

  #open(socket: Socket, dialled: MemberId | undefined, address: string, onClose: () => void): void {
    const { myId } = this.#config;
    let peer: MemberId | undefined;
    const link = new Link(socket, (reason) => {
      this.#links.delete(link);
      this.#ungreeted.delete(link);
      if (peer !== undefined) this.#lost(peer, reason);
      else if (dialled === undefined) this.#warn({ address, reason }, 'refused a peer');
      else if (!this.#isClosed) this.#warn({ address, reason }, `cannot reach member ${dialled}`);
      onClose();
    });
    this.#links.add(link);
    if (dialled === undefined) this.#ungreeted.add(link);
    const self = {
      id: myId,
      security: this.#config.security,
      ensembleId: () => this.#replica.state.ensembleId,
      hostsOf: (id: MemberId) =>
        this.#wanted().get(id)?.hosts ??
        this.#config.members.find((member) => member.id === id)?.peerAddresses.map(({ host }) => host),
      takesJoiners: this.#config.reconfigEnabled,
    };
    greet(link, self, dialled, (id, ensembleId) => {
      this.#ungreeted.delete(link);
      // When both have called, both ends keep the call of the higher id.
      const isCallOfLower = dialled === undefined ? id < myId : myId < id;
      // A link that has gone quiet may lead to an address that the caller has left.
      const isLinked = (this.#peers.get(id)?.link.silentTicks ?? Infinity) < 2;
      if (isCallOfLower && isLinked) link.close('the two members are linked already');
      else this.#joined((peer = id), link, ensembleId !== '');
    });
  }

  #joined(id: MemberId, link: Link, hadData: boolean): void {
    this.#peers.get(id)?.link.close('the member connected again');
    this.#peers.set(id, { link, hadData, outbox: [] });
    link.liftFrameLimit();
    link.expect(is.anyList, (batch) => {
      for (const message of batch.map((wire) => codec.decode(wire))) {
        if (message.type === 'vitals') this.#gossip.heard(id, message);
        else this.#replica.receive(id, message);
      }
    });
    link.send([codec.encode(this.#gossip.own())]);
    this.#logger.info({ member: id }, 'linked to a member');
    this.#replica.linkUp(id, this.#replica.versions.newest);
  }

  #lost(id: MemberId, reason: string): void {
    this.#peers.delete(id);
    this.#gossip.forget(id);
    this.#replica.linkDown(id);
    this.#logger.info({ member: id, reason }, 'lost the link to a member');
  }

  /** Counting ticks rather than time means that a pause of this process drops no link. */
  #tick(): void {
    const vitals = codec.encode(this.#gossip.own());
    for (const { link } of this.#peers.values()) link.send([vitals]);
    for (const link of this.#links) if (++link.silentTicks > MAX_SILENT_TICKS) link.close('it fell silent');
  }
}
