import { is, messageCodec, pack, unpack } from '@rookery/codec';
import type { MemberId } from '@rookery/consensus';
import { NewerFormatError } from '@rookery/protocol';
import { PEER_MESSAGES, type PeerMessage } from '@rookery/replica';
import type { SimMember } from './member.js';
import { Pipe } from './network.js';
import type { Ending, SimProcess } from './process.js';
import type { World } from './world.js';

// The server's own figures.
const REDIAL_MS = 50;
const TICKS_PER_TIMEOUT = 2;
const MAX_SILENT_TICKS = 8;

const codec = messageCodec(PEER_MESSAGES);

function throughBytes(messages: readonly PeerMessage[]): PeerMessage[] {
  const bytes = pack(messages.map((message) => codec.encode(message)));
  return unpack(bytes, is.anyList, 'a frame').map((wire) => codec.decode(wire));
}

type Frame = 'greeting' | 'end' | PeerMessage[];

/** One end of a connection between two processes. */
class LinkEnd {
  readonly process: SimProcess;
  readonly out: Pipe<Frame>;
  readonly other: LinkEnd;
  outbox: PeerMessage[] = [];
  silentTicks = 0;
  isClosed = false;

  constructor(world: World, process: SimProcess, peer: SimProcess, other?: LinkEnd) {
    this.process = process;
    this.other = other ?? new LinkEnd(world, peer, process, this);
    this.out = new Pipe(world.network, process.member, peer.member, (frame) =>
      peer.deliver(this, () => peer.mesh.receive(this.other, frame)),
    );
  }

  get peer(): SimMember {
    return this.other.process.member;
  }
}

/** A process's links to the other members. The higher id dials, and a link that stays silent is dropped. */
export class SimMesh {
  readonly #world: World;
  readonly #process: SimProcess;
  readonly #ends = new Set<LinkEnd>();
  readonly #greeted = new Map<MemberId, LinkEnd>();

  constructor(world: World, process: SimProcess) {
    this.#world = world;
    this.#process = process;
    for (const peer of world.members) if (peer.id < process.member.id) this.#later(0, () => this.#dial(peer));
    if (world.members.length > 1) this.#tick();
  }

  isLinkedTo(peer: SimMember): boolean {
    return this.#greeted.has(peer.id);
  }

  send(to: MemberId, message: PeerMessage): void {
    const end = this.#greeted.get(to);
    if (end === undefined) return;
    this.#world.trace?.(this.#process.member.name, `> m${to} ${message.type}`, message);
    for (const observer of this.#world.observers) observer.sent?.(this.#process, to, message);
    end.outbox.push(message);
  }

  flush(): void {
    for (const end of this.#greeted.values()) {
      const { outbox } = end;
      if (outbox.length === 0) continue;
      end.outbox = [];
      end.out.send(this.#world.settings.encodesMessages ? throughBytes(outbox) : outbox);
    }
  }

  receive(end: LinkEnd, frame: Frame): void {
    if (end.isClosed) return;
    end.silentTicks = 0;
    if (frame === 'end') return this.#close(end);
    if (frame === 'greeting') return this.#greet(end);
    this.#world.trace?.(this.#process.member.name, `< ${end.peer.name}`, frame.length);
    for (const observer of this.#world.observers) observer.heard?.(this.#process, end.other.process);
    try {
      for (const message of frame) this.#process.replica.receive(end.peer.id, message);
    } catch (error) {
      if (!(error instanceof NewerFormatError)) throw error;
      this.#close(end);
    }
  }

  /** Resets the connection, losing some of what is in flight. */
  reset(peer: SimMember): void {
    const end = this.#greeted.get(peer.id);
    if (end === undefined) return;
    end.out.loseTail();
    this.#process.deliver(end.other, () => this.#close(end));
  }

  end(ending: Ending): void {
    for (const end of this.#ends) {
      end.isClosed = true;
      if (ending !== 'retired') end.out.loseTail();
      if (ending !== 'power cut') end.out.send('end');
    }
  }

  #dial(peer: SimMember): void {
    const { network } = this.#world;
    const { member } = this.#process;
    if (peer.process === undefined || network.route(member, peer).isCut || network.route(peer, member).isCut) {
      return this.#later(REDIAL_MS, () => this.#dial(peer));
    }
    const end = new LinkEnd(this.#world, this.#process, peer.process);
    this.#ends.add(end);
    end.out.send('greeting');
  }

  #greet(end: LinkEnd): void {
    const { peer } = end;
    const old = this.#greeted.get(peer.id);
    if (old !== undefined) this.#close(old);
    if (!this.#ends.has(end)) end.out.send('greeting');
    this.#ends.add(end);
    this.#greeted.set(peer.id, end);
    this.#world.trace?.(this.#process.member.name, 'link up', peer.name);
    this.#process.replica.linkUp(peer.id, end.other.process.replica.versions.newest);
  }

  #close(end: LinkEnd): void {
    if (end.isClosed) return;
    const { peer } = end;
    end.isClosed = true;
    end.out.send('end');
    this.#ends.delete(end);
    if (peer.id < this.#process.member.id) this.#later(REDIAL_MS, () => this.#dial(peer));
    if (this.#greeted.get(peer.id) !== end) return;
    this.#greeted.delete(peer.id);
    this.#world.trace?.(this.#process.member.name, 'link down', peer.name);
    this.#process.replica.linkDown(peer.id);
  }

  /** Keep-alives are not sent: a link is silent when one could not have arrived. */
  #tick(): void {
    for (const end of this.#ends) {
      const { isClosed, process, out } = end.other;
      if (!isClosed && process.isAlive && !process.isPaused && !out.route.isCut) end.silentTicks = 0;
      // A machine that is back answers the keep-alive with a reset.
      else if (!process.isAlive && process.member.isUp && !out.route.isCut) this.#close(end);
      else if (++end.silentTicks > MAX_SILENT_TICKS) this.#close(end);
    }
    this.#later(this.#world.settings.electionTimeoutMs / TICKS_PER_TIMEOUT, () => this.#tick());
  }

  #later(delayMs: number, action: () => void): void {
    this.#world.clock.after(delayMs, () => this.#process.deliver(this, action));
  }
}
