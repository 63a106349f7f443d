import { type MemberId, Membership } from '@rookery/consensus';
import { ByteFraming, type Channel, type Gossip, Link, Mesh } from '@rookery/mesh';
import { isWildcard } from '@rookery/protocol';
import type { Logger, Replica } from '@rookery/replica';
import { systemClock } from '../clock.js';
import type { MemberConfig, ServerConfig } from '../config/server-config.js';
import { socketBudget } from '../descriptors.js';
import { Listeners } from '../listeners.js';
import { throttledWarnings } from '../logger.js';
import { opensPeerPort } from '../security/peer-policy.js';
import { localLines, type PeerRoute, peerRoutes } from './directory.js';
import { PeerTransport } from './transport.js';

const linkOver = (channel: Channel): Link => new Link(channel, new ByteFraming());

const hostsIn = (lines: readonly MemberConfig[], id: MemberId): string[] | undefined =>
  lines.find((line) => line.id === id)?.peerAddresses.map(({ host }) => host);

export interface PeersContext {
  readonly config: ServerConfig;
  readonly release: string;
  readonly replica: Replica;
  readonly gossip: Gossip;
  readonly logger: Logger;
}

/** Joins the mesh to real sockets, and to the addresses of the present members. */
export class Peers {
  readonly mesh: Mesh;
  readonly ports: Listeners;
  readonly #config: ServerConfig;
  readonly #replica: Replica;
  readonly #transport: PeerTransport;
  #directory: { membership: Membership; routes: ReadonlyMap<MemberId, PeerRoute> } | undefined;

  constructor({ config, release, replica, gossip, logger }: PeersContext) {
    const { myId: id, electionTimeoutMs, openFileLimit } = config;
    this.#config = config;
    this.#replica = replica;
    this.#transport = new PeerTransport(config, {
      logger,
      hostsOf: (member) => this.#routes().get(member)?.hosts ?? hostsIn(config.members, member),
      ownHosts: () => this.#ownHosts(),
      answer: (channel) => this.mesh.answer(linkOver(channel)),
    });
    this.mesh = new Mesh(
      { id, release, listed: config.members, electionTimeoutMs, maxStrangers: socketBudget(openFileLimit).strangers },
      {
        clock: systemClock,
        replica,
        gossip,
        logger: { info: (fields, message) => logger.info(fields, message), warn: throttledWarnings(logger) },
        ensembleId: () => replica.state.ensembleId,
        versions: () => replica.versions,
        consensus: () => replica.consensus,
        dial: (member, attempt, referredLine) => this.#dial(member, attempt, referredLine),
      },
    );
    this.ports = new Listeners('peers', config, logger, (socket) => this.#transport.accept(socket));
  }

  get certificateExpiry(): number | undefined {
    return this.#transport.certificateExpiry;
  }

  start(): void {
    if (opensPeerPort(this.#config) || this.#routes().size > 0) this.mesh.start();
  }

  close(): void {
    this.ports.close();
    this.#transport.close();
    this.mesh.close();
  }

  #dial(id: MemberId, attempt: number, referredLine: string | undefined): Link | undefined {
    const { addresses } =
      this.#routes().get(id) ??
      peerRoutes(this.#config, new Membership([{ id, isVoter: true, address: referredLine! }])).get(id)!;
    const address = addresses[attempt % addresses.length];
    return address && linkOver(this.#transport.dial(address));
  }

  #routes(): ReadonlyMap<MemberId, PeerRoute> {
    const { membership } = this.#replica.consensus;
    if (this.#directory?.membership !== membership) {
      this.#directory = { membership, routes: peerRoutes(this.#config, membership) };
    }
    return this.#directory.routes;
  }

  /** The hosts that other members expect this one's certificate to name. After a reconfig, the stored line says. */
  #ownHosts(): string[] {
    const { myId, members } = this.#config;
    const { membership } = this.#replica.consensus;
    const stored = membership.version > 0 ? localLines(this.#config, membership.members) : [];
    return (hostsIn([...stored, ...members], myId) ?? []).filter((host) => !isWildcard(host));
  }
}
