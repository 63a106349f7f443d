import type { VersionRange } from '@rookery/codec';
import type { MemberId } from '@rookery/consensus';
import { invariant, MalformedError } from '@rookery/protocol';
import type { Logger, PeerMessage, Replica } from '@rookery/replica';
import { type Clock, repeat } from './clock.js';
import { Dialler } from './dialler.js';
import type { Gossip } from './gossip.js';
import { mismatchOf } from './greeting.js';
import type { Link } from './link.js';
import type { Greeting, LinkMessage } from './messages.js';
import { type ConsensusView, PeerList } from './peer-list.js';
import { bulkBytesOf, SendWindow } from './send-window.js';

/** Each tick sends a keep-alive on every link. */
const TICKS_PER_ELECTION_TIMEOUT = 2;
/** A link with no input for this many ticks has missed a keep-alive, and gives way to any new one. */
const SUSPECT_TICKS = 2;
/** A link with no input for more ticks than this is closed. */
const MAX_SILENT_TICKS = 8;
const LINKED_ALREADY = 'the two members are linked already';

export interface MeshOptions {
  readonly id: MemberId;
  /** The name of this release, for other members' logs. */
  readonly release: string;
  /** The members in this server's own file. */
  readonly listed: readonly { id: MemberId }[];
  readonly electionTimeoutMs: number;
  /** How many callers may have yet to greet. Past that the oldest is dropped, so idle strangers keep no member out. */
  readonly maxStrangers: number;
}

/** All that a mesh takes from outside. */
export interface MeshHost {
  readonly clock: Clock;
  readonly replica: Pick<Replica, 'linkUp' | 'linkDown' | 'receive' | 'hearing' | 'linkHasRoom'>;
  readonly gossip: Gossip;
  /** Strangers can cause warnings as fast as they like, so `warn` should be throttled. */
  readonly logger: Pick<Logger, 'info' | 'warn'>;
  /** Empty while this member has no data. */
  ensembleId(): string;
  versions(): VersionRange;
  consensus(): ConsensusView;
  /**
   * Starts a call, unless no address is known. `attempt` counts from 0, so that several addresses can be tried in turn.
   * `referredLine` is a `server.N` line for a member that may be in none of this server's lists.
   */
  dial(id: MemberId, attempt: number, referredLine: string | undefined): Link | undefined;
}

interface Peer {
  readonly link: Link;
  readonly window: SendWindow;
  /** Whether it had data when the link was made. */
  readonly hadData: boolean;
}

/** Keeps one link to each other member, and to any server that calls in order to join. */
export class Mesh {
  readonly #options: MeshOptions;
  readonly #host: MeshHost;
  readonly #links = new Set<Link>();
  /** Calls from others that have yet to greet, oldest first. */
  readonly #strangers = new Set<Link>();
  readonly #peers = new Map<MemberId, Peer>();
  readonly #list: PeerList;
  #dialler: Dialler | undefined;
  #stopTicking: (() => void) | undefined;
  #isClosed = false;

  constructor(options: MeshOptions, host: MeshHost) {
    this.#options = options;
    this.#host = host;
    this.#list = new PeerList(options.id, options.listed, () => host.consensus());
  }

  start(): void {
    const { id, electionTimeoutMs } = this.#options;
    const host = this.#host;
    this.#dialler = new Dialler(id, host.clock, {
      peers: () => this.#list.ids,
      isLinkedTo: (peer) => this.isLinkedTo(peer),
      dial: (peer, attempt, ended) => {
        const link = host.dial(peer, attempt, this.#list.referredLine(peer));
        if (link === undefined) ended();
        else this.#open(link, peer, ended);
      },
    });
    this.#stopTicking = repeat(host.clock, electionTimeoutMs / TICKS_PER_ELECTION_TIMEOUT, () => this.#tick());
  }

  get unreachable(): MemberId[] {
    return this.#list.ids.filter((id) => !this.isLinkedTo(id));
  }

  get peerWithData(): MemberId | undefined {
    return [...this.#peers].find(([, { hadData }]) => hadData)?.[0];
  }

  isLinkedTo(id: MemberId): boolean {
    return this.#peers.has(id);
  }

  /** Takes a call from another server. */
  answer(link: Link): void {
    const [oldest] = this.#strangers;
    if (this.#strangers.size >= this.#options.maxStrangers)
      oldest!.close('too many callers have yet to say who they are');
    this.#strangers.add(link);
    this.#open(link, undefined);
    if (this.#isClosed) this.close();
  }

  /** The message waits for `flush`. It is lost if there is no link. */
  send(to: MemberId, message: PeerMessage): void {
    const peer = this.#peers.get(to);
    peer?.link.queue(message);
    peer?.window.sent(bulkBytesOf(message));
  }

  /** Whether more bulk data should be sent now. The replica is woken when that may have changed. */
  hasRoom(to: MemberId): boolean {
    return this.#peers.get(to)?.window.hasRoom ?? true;
  }

  flush(): void {
    for (const { link } of this.#peers.values()) link.flush();
  }

  close(): void {
    this.#isClosed = true;
    this.#stopTicking?.();
    this.#dialler?.stop();
    for (const link of this.#links) link.close('this member is stopping');
  }

  /** `dialled` is the member that this one called. It is undefined if the other end called. */
  #open(link: Link, dialled: MemberId | undefined, ended?: () => void): void {
    let peer: MemberId | undefined;
    this.#links.add(link);
    link.listen({
      opened: () => {
        if (dialled !== undefined) link.send(this.#greetingTo(dialled));
      },
      received: (message) => {
        if (peer !== undefined) return this.#receive(peer, message);
        if (message.type === 'refusal') return link.close(`it refused this member: ${message.reason}`);
        if (message.type !== 'greeting') throw new MalformedError('its first message is not a greeting');
        const isTaken =
          dialled === undefined ? this.#takeCall(link, message) : this.#takeAnswer(link, dialled, message);
        if (!isTaken) return;
        peer = message.from;
        this.#linkUp(link, message);
      },
      receivedPart: () => {
        if (peer !== undefined) this.#host.replica.hearing(peer);
      },
      closed: (reason) => {
        this.#links.delete(link);
        this.#strangers.delete(link);
        if (peer !== undefined) this.#linkDown(peer, reason);
        else if (!this.#isClosed) this.#logFailure(link, dialled, reason);
        ended?.();
      },
    });
  }

  #greetingTo(to: MemberId): Greeting {
    const { id, release } = this.#options;
    const { oldest, newest } = this.#host.versions();
    const ensembleId = this.#host.ensembleId();
    return { type: 'greeting', from: id, to, ensembleId, release, oldestVersion: oldest, newestVersion: newest };
  }

  /** Answers a caller's greeting. Returns false if it has closed the link. */
  #takeCall(link: Link, theirs: Greeting): boolean {
    const { from } = theirs;
    const own = this.#greetingTo(from);
    const objection = link.objectionTo(from);
    const mismatch = mismatchOf(own, theirs);
    if (objection !== undefined) link.close(objection, { type: 'refusal', reason: objection });
    else if (mismatch !== undefined) link.close(mismatch, own);
    else if (this.#keepsLink(from, from)) link.close(LINKED_ALREADY, { type: 'refusal', reason: LINKED_ALREADY });
    else link.send(own);
    return this.#links.has(link);
  }

  /** Checks the answer to this member's greeting. Returns false if it has closed the link. */
  #takeAnswer(link: Link, dialled: MemberId, theirs: Greeting): boolean {
    const mismatch = mismatchOf(this.#greetingTo(dialled), theirs);
    if (mismatch !== undefined) link.close(mismatch);
    else if (this.#keepsLink(dialled, this.#options.id)) link.close(LINKED_ALREADY);
    return this.#links.has(link);
  }

  /**
   * Whether the present link to `peer` stays, in place of a new one that `caller` made. If two members call each other
   * at once, both must keep the same link, so the higher id's call always wins. The lower id's call wins only over a
   * link that has gone quiet, which may lead to an address that the member has left.
   */
  #keepsLink(peer: MemberId, caller: MemberId): boolean {
    const present = this.#peers.get(peer)?.link;
    const isCallOfLowerId = caller === Math.min(peer, this.#options.id);
    return isCallOfLowerId && present !== undefined && present.silentTicks < SUSPECT_TICKS;
  }

  #linkUp(link: Link, { from: id, ensembleId, release, newestVersion }: Greeting): void {
    const { replica, gossip, logger } = this.#host;
    this.#strangers.delete(link);
    this.#peers.get(id)?.link.close('the member connected again');
    invariant(!this.#peers.has(id), 'a link goes down before the next one to that member comes up');
    this.#peers.set(id, { link, window: new SendWindow(this.#host.clock), hadData: ensembleId !== '' });
    link.liftFrameLimit();
    link.send(gossip.own());
    logger.info({ member: id, release }, 'linked to a member');
    replica.linkUp(id, newestVersion);
  }

  #receive(from: MemberId, message: LinkMessage): void {
    switch (message.type) {
      case 'greeting':
      case 'refusal':
        throw new MalformedError(`a ${message.type} came on a link that was up`);
      case 'referral':
        return this.#list.receive(from, message);
      case 'vitals':
        return this.#host.gossip.heard(from, message);
      case 'receipt':
        this.#peers.get(from)!.window.confirmed(message.totalBytes);
        return this.#host.replica.linkHasRoom();
      default: {
        const { link, window } = this.#peers.get(from)!;
        const totalBytes = window.received(bulkBytesOf(message));
        if (totalBytes !== undefined) link.queue({ type: 'receipt', totalBytes });
        return this.#host.replica.receive(from, message);
      }
    }
  }

  #linkDown(id: MemberId, reason: string): void {
    const { replica, gossip, logger } = this.#host;
    this.#peers.delete(id);
    this.#list.linkDown(id);
    gossip.forget(id);
    replica.linkDown(id);
    logger.info({ member: id, reason }, 'lost the link to a member');
  }

  #logFailure({ address }: Link, dialled: MemberId | undefined, reason: string): void {
    this.#host.logger.warn(
      { address, reason },
      dialled === undefined ? 'refused a peer' : `cannot reach member ${dialled}`,
    );
  }

  /** Silence is counted in ticks rather than time, so that a pause of this process drops no link. */
  #tick(): void {
    const vitals = this.#host.gossip.own();
    for (const [id, { link }] of this.#peers) {
      const referral = this.#list.takeReferralFor(id);
      link.send(vitals);
      if (referral !== undefined) link.send(referral);
    }
    for (const link of this.#links) {
      link.tick();
      if (link.silentTicks > MAX_SILENT_TICKS) link.close('it fell silent');
    }
  }
}
