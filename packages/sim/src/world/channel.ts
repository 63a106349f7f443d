import type { Channel, ChannelListener } from '@rookery/mesh';
import type { Environment } from './environment.js';
import { type Machine, Pipe } from './network.js';

/** TCP's own packets, beside those that carry data. */
type Packet<Chunk> = 'connect' | 'accept' | 'refuse' | 'end' | 'reset' | { readonly chunk: Chunk };

const REASONS = { refuse: 'ECONNREFUSED', end: 'the other end closed it', reset: 'ECONNRESET' };
const SPLIT_CHANCE = 0.2;

export interface PeerMachine extends Machine {
  readonly isUp: boolean;
}

/** The process that has an end of a connection. */
export interface ChannelOwner<Chunk> {
  readonly member: PeerMachine;
  /** Runs `input` now, or when the process is no longer paused. */
  deliver(channel: SimChannel<Chunk>, input: () => void): void;
  closed(channel: SimChannel<Chunk>): void;
}

/** Gives a new end to the process that listens on a member's peer port. Undefined if there is none. */
export type Acceptor<Chunk> = (caller: SimChannel<Chunk>) => SimChannel<Chunk> | undefined;

/** One end of a TCP connection between two members. */
export class SimChannel<Chunk> implements Channel<Chunk> {
  readonly #world: Environment;
  readonly #out: Pipe<Packet<Chunk>>;
  readonly #accept: Acceptor<Chunk> | undefined;
  readonly owner: ChannelOwner<Chunk>;
  readonly peer: PeerMachine;
  #other: SimChannel<Chunk> | undefined;
  #listener: ChannelListener<Chunk> | undefined;
  #chunksInFlight = 0;
  #isClosed = false;
  /** Its machine lost power, and so answers nothing until it is up again. */
  #isPoweredOff = false;

  /** `far` is the end that called, or else what will take this end's call. */
  constructor(
    world: Environment,
    owner: ChannelOwner<Chunk>,
    peer: PeerMachine,
    far: SimChannel<Chunk> | Acceptor<Chunk>,
  ) {
    this.#world = world;
    this.owner = owner;
    this.peer = peer;
    this.#out = new Pipe(world.network, owner.member, peer, (packet) => this.#arrive(packet));
    if (far instanceof SimChannel) this.#other = far;
    else this.#accept = far;
    this.#out.send(far instanceof SimChannel ? 'accept' : 'connect');
  }

  get address(): string {
    return this.peer.name;
  }

  get other(): SimChannel<Chunk> | undefined {
    return this.#other;
  }

  /** Bytes are copied only when they arrive, so a writer that reuses its buffer too soon spoils them. */
  get isWriting(): boolean {
    return this.#chunksInFlight > 0;
  }

  listen(listener: ChannelListener<Chunk>): void {
    this.#listener = listener;
  }

  objectionTo(): undefined {}

  write(chunk: Chunk): void {
    const { random } = this.#world;
    if (this.#isClosed) return;
    while (Buffer.isBuffer(chunk) && chunk.length > 1 && random.chance(SPLIT_CHANCE)) {
      const at = Math.floor(random.spread(1, chunk.length));
      this.#send(chunk.subarray(0, at) as Chunk);
      chunk = chunk.subarray(at) as Chunk;
    }
    this.#send(chunk);
  }

  end(): void {
    if (this.#close()) this.#out.send('end');
  }

  destroy(): void {
    this.end();
  }

  /** Its process has died, losing some of what was in flight. After a power cut the other end is not told. */
  abandon(isPowerCut: boolean): void {
    this.#out.loseTail();
    this.#isPoweredOff = isPowerCut;
    if (isPowerCut) this.#close();
    else this.end();
  }

  /** Breaks it at this end. If it is left half open, the other end finds out only when it next sends. */
  reset(leavesHalfOpen: boolean): void {
    this.#out.loseTail();
    if (!this.#close()) return;
    if (!leavesHalfOpen) this.#out.send('reset');
    this.owner.deliver(this, () => this.#listener?.closed(REASONS.reset));
  }

  #close(): boolean {
    if (this.#isClosed) return false;
    this.#isClosed = true;
    this.owner.closed(this);
    return true;
  }

  #send(chunk: Chunk): void {
    this.#chunksInFlight++;
    this.#out.send({ chunk });
  }

  /** A packet from this end has reached the other machine. */
  #arrive(packet: Packet<Chunk>): void {
    if (packet === 'connect') return this.#connect();
    if (typeof packet !== 'string') {
      this.#chunksInFlight--;
      if (Buffer.isBuffer(packet.chunk)) packet = { chunk: Buffer.from(packet.chunk) as Chunk };
    }
    if (this.#other !== undefined) this.#other.#receive(packet);
  }

  #connect(): void {
    this.#other = this.#accept!(this);
    if (this.#other !== undefined) return;
    const back = new Pipe<'refuse'>(this.#world.network, this.peer, this.owner.member, (packet) =>
      this.#receive(packet),
    );
    back.send('refuse');
  }

  #receive(packet: Exclude<Packet<Chunk>, 'connect'>): void {
    if (!this.#isClosed) return this.owner.deliver(this, () => this.#read(packet));
    const expectsAnswer = typeof packet !== 'string' || packet === 'accept';
    if (expectsAnswer && (!this.#isPoweredOff || this.owner.member.isUp)) this.#out.send('reset');
  }

  #read(packet: Exclude<Packet<Chunk>, 'connect'>): void {
    if (this.#isClosed) return;
    if (typeof packet !== 'string') this.#listener!.received(packet.chunk);
    else if (packet === 'accept') this.#listener!.opened();
    else if (this.#close()) this.#listener!.closed(REASONS[packet]);
  }
}
