import { randomBytes } from 'node:crypto';
import { getHeapStatistics } from 'node:v8';
import { SUPPORTED_VERSIONS } from '@rookery/codec';
import { Gossip, Stepper } from '@rookery/mesh';
import { hex } from '@rookery/protocol';
import { type Logger, Recovery, Replica, type ReplicaHost, type ReplicaOptions } from '@rookery/replica';
import { openStorage, type Storage } from '@rookery/storage';
import { ClientListener } from './clients/client-listener.js';
import { systemClock } from './clock.js';
import { hasPeers, type ServerConfig } from './config/server-config.js';
import { formatAddress } from './listen.js';
import { createAuditLog } from './logger.js';
import { ConfigFiles } from './membership/config-files.js';
import { FoundingGuard } from './membership/founding.js';
import { Reconfigurer } from './membership/reconfigurer.js';
import { answerWord } from './monitoring/four-letter-words.js';
import { Meters } from './monitoring/meters.js';
import { ownVitals } from './monitoring/overview.js';
import type { Observed } from './monitoring/status.js';
import { configuredMembership, parseMembers } from './peers/directory.js';
import { Peers } from './peers/peers.js';
import { collectGarbageSoon } from './runtime.js';
import { takeOverIfNeeded } from './take-over.js';

/** Keeps the watched paths below the 2^24 entries that a Map can have, however large the heap is. */
const MAX_WATCH_BYTES = 6 * 2 ** 30;
const WAITING_NOTICE_MS = 5000;

export interface MemberContext {
  readonly config: ServerConfig;
  readonly version: string;
  readonly logger: Logger;
  /** Ends the process at once. */
  readonly fail: (error: Error) => never;
}

/** A running server: the replica, joined to its disk, its peers, its clients and the clock. */
export class Member {
  readonly observed: Observed;
  readonly #context: MemberContext;
  readonly #storage: Storage<Recovery>;
  readonly #replica: Replica;
  readonly #peers: Peers;
  readonly #listener: ClientListener;
  readonly #reconfigurer: Reconfigurer;
  readonly #founding: FoundingGuard;
  readonly #stepper: Stepper;
  readonly #meters = new Meters();

  static async start(context: MemberContext): Promise<Member> {
    const { config, logger, fail } = context;
    const storage = await openStorage({
      ...config,
      hasPeers: hasPeers(config),
      logger,
      onFatal: fail,
      beforeOpen: (folders) => takeOverIfNeeded(folders, config, logger),
      newTarget: () => new Recovery(randomBytes(4).readInt32BE()),
    });
    const member = new Member(context, storage);
    await member.#listen();
    return member;
  }

  private constructor(context: MemberContext, storage: Storage<Recovery>) {
    const { config, logger, version } = context;
    this.#context = context;
    this.#storage = storage;
    this.#stepper = new Stepper(systemClock, () => this.#replica.step());
    const replica = new Replica(replicaOptions(config), this.#host(), storage.ballot, storage.recovered);
    this.#replica = replica;
    const meters = this.#meters;
    const gossip = new Gossip(systemClock, 2 * config.electionTimeoutMs, () => ownVitals(this.observed));
    this.#peers = new Peers({ config, release: version, replica, gossip, logger });
    this.#listener = new ClientListener(config, replica, logger, (letters) => answerWord(this.observed, letters));
    const files = config.file === undefined ? undefined : new ConfigFiles(config, config.file);
    this.#founding = new FoundingGuard(config, files, () => this.#peers.mesh.peerWithData);
    const ports = { peerPorts: this.#peers.ports, clientPorts: this.#listener.plainPorts };
    const reconfigurer = (this.#reconfigurer = new Reconfigurer({ config, replica, files, logger, ...ports }));
    this.observed = {
      version,
      get config() {
        return reconfigurer.config;
      },
      replica,
      storage,
      meters,
      gossip,
      certificateExpiries: () => ({ clients: this.#listener.certificateExpiry, peers: this.#peers.certificateExpiry }),
    };
  }

  async stop(): Promise<void> {
    this.#listener.close();
    await new Promise<void>((resolve) => this.#replica.retire(resolve));
    this.#stepper.stop();
    this.#peers.close();
    await this.#storage.close();
  }

  async #listen(): Promise<void> {
    const { logger, version } = this.#context;
    await this.#listener.start();
    await this.#reconfigurer.start();
    this.#peers.start();
    const { config } = this.#reconfigurer;
    const { state } = this.#replica;
    const clients = formatAddress(config.clientAddress.host, config.clientAddress.port);
    logger.info(
      { version, id: config.myId, clients, zxid: hex(state.appliedZxid), nodes: state.tree.nodeCount },
      'started',
    );
    setInterval(() => this.#explainWaiting(), WAITING_NOTICE_MS).unref();
    this.#stepper.wake();
  }

  #explainWaiting(): void {
    const { logger } = this.#context;
    const { leaderId, dataStatus, isLogOutdated } = this.#replica.consensus;
    if (leaderId !== undefined) return;
    const why = {
      new: 'this member has no data, so it waits for a leader, or for every member to start so as to found the ensemble',
      repairing: 'this member lost its data, so it waits for the others to elect a leader without it',
      trusted: isLogOutdated
        ? 'its data is older than the reconfig that wrote its configuration, so it waits for a leader'
        : 'a leader needs a majority of members that have their data',
    };
    const objection = dataStatus === 'new' ? this.#founding.objection : undefined;
    const reason = objection ? `this member has no data, and waits for a leader: ${objection}` : why[dataStatus];
    const isRemoved = this.#replica.isRemoved;
    logger.warn(
      { unreachable: this.#peers.mesh.unreachable },
      `not serving: ${isRemoved ? 'it was removed from the ensemble' : reason}`,
    );
  }

  #host(): ReplicaHost {
    const { log, snapshots } = this.#storage;
    return {
      log: this.#meters.timed(log),
      snapshots,
      logger: this.#context.logger,
      audit: this.#context.config.security.audits ? createAuditLog() : undefined,
      now: () => systemClock.now(),
      wallTime: Date.now,
      random: Math.random,
      randomBytes,
      send: (to, message) => this.#peers.mesh.send(to, message),
      flush: () => this.#peers.mesh.flush(),
      wake: this.#stepper.wake,
      committed: (latencyMs, requests) => this.#meters.commit.observe(latencyMs, requests),
      hasRoom: (to) => this.#peers.mesh.hasRoom(to),
      stateDropped: collectGarbageSoon,
      mayFound: () => this.#founding.objection === undefined,
      membershipChanged: () => this.#reconfigurer.follow(),
      diverged: (outvoted) => void this.#stopDiverged(outvoted).catch(this.#context.fail),
    };
  }

  async #stopDiverged(outvoted: boolean): Promise<void> {
    const reason = `this member's state differs from ${outvoted ? "a quorum's" : "the leader's"}`;
    this.#stepper.stop();
    this.#peers.close();
    if (outvoted) await this.#storage.setAside(reason);
    const remedy = outvoted ? 'its data is set aside, and it repairs itself' : 'it reloads its own data';
    throw new Error(`${reason}; when started again ${remedy}`);
  }
}

function replicaOptions(config: ServerConfig): ReplicaOptions {
  return {
    ...config,
    id: config.myId,
    versions: SUPPORTED_VERSIONS,
    membership: configuredMembership(config),
    minVoters: config.standaloneEnabled ? 2 : 1,
    parseMembers: (items) => parseMembers(config, items),
    openingCounter: 0,
    maxWatchBytes: Math.min(getHeapStatistics().heap_size_limit / 2, MAX_WATCH_BYTES),
  };
}
