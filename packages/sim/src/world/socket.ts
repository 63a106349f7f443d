import { Queue, readConnectResponse, Reader } from '@rookery/protocol';
import type { ClientSocket, Connection, Replica } from '@rookery/replica';
import type { Ending, Environment } from './environment.js';
import { type Machine, Pipe } from './network.js';

/** What a network holds for a client before the member sees its writes back up. */
const WINDOW_BYTES = 64 << 10;

export interface Written {
  readonly bytes: Buffer;
  readonly writtenAt: number;
}

interface SocketProcess {
  readonly member: Machine & { readonly isUp: boolean };
  readonly replica: Replica;
  readonly sockets: Set<ServerSocket>;
  readonly isAlive: boolean;
  deliver(source: object, input: () => void): void;
  served(socket: ServerSocket): void;
}

/** The member's end of a client's connection, and the two pipes. */
export class ServerSocket implements ClientSocket {
  readonly #world: Environment;
  readonly #process: SocketProcess;
  readonly #out: Pipe<Written | 'end'>;
  readonly #unread = new Queue<Buffer | 'open' | 'end'>();
  #unreceivedBytes = 0;
  #isPaused = false;
  #isClosed = false;
  #isAborted = false;
  readonly in: Pipe<Buffer | 'open' | 'end'>;
  readonly address = '127.0.0.1';
  readonly port = 0;
  connection: Connection | undefined;
  /** When it last had input with no session yet. */
  greetedAt = 0;
  /** Whether the member's answer to the handshake said that it serves only reads. Undefined until that answer. */
  isReadOnly: boolean | undefined;

  constructor(world: Environment, client: Machine, process: SocketProcess, receive: (output: Written | 'end') => void) {
    this.#world = world;
    this.#process = process;
    this.#out = new Pipe(world.network, process.member, client, (output) => {
      if (output !== 'end') this.#taken(output.bytes.length);
      receive(output);
    });
    this.in = new Pipe(world.network, client, process.member, (input) => {
      // A machine that has come back resets the connections that it does not know.
      if (!process.isAlive && process.member.isUp) this.#out.send('end');
      this.#unread.push(input);
      process.deliver(this, this.#read);
    });
    process.sockets.add(this);
    this.in.send('open');
  }

  get bufferedBytes(): number {
    return this.#isAborted ? 0 : Math.max(this.#unreceivedBytes - WINDOW_BYTES, 0);
  }

  write(bytes: Buffer): boolean {
    if (this.#isClosed) return true;
    this.isReadOnly ??= readConnectResponse(Reader.of(Reader.of(bytes).buffer()!)).readOnly === true;
    this.#unreceivedBytes += bytes.length;
    const isTaken = this.bufferedBytes === 0;
    this.#out.send({ bytes: isTaken ? Buffer.from(bytes) : bytes, writtenAt: this.#world.clock.now });
    return isTaken;
  }

  pause(): void {
    this.#isPaused = true;
  }

  resume(): void {
    this.#isPaused = false;
    this.#world.clock.after(0, () => this.#process.deliver(this, this.#read));
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#process.sockets.delete(this);
    this.#out.send('end');
  }

  abort(): void {
    if (!this.#isClosed) this.#out.loseTail();
    this.#isAborted = true;
    this.close();
  }

  end(ending: Ending): void {
    if (ending !== 'retired') this.#out.loseTail();
    if (ending !== 'power cut') this.close();
  }

  #taken(length: number): void {
    const wasBackedUp = this.bufferedBytes > 0;
    this.#unreceivedBytes -= length;
    if (wasBackedUp && this.bufferedBytes === 0) this.#process.deliver(this, () => this.connection?.drained());
  }

  #receive(input: Buffer): void {
    const before = this.#unreceivedBytes;
    this.connection?.receive(input);
    if (this.#unreceivedBytes > before) this.#process.served(this);
  }

  readonly #read = (): void => {
    while (!this.#isPaused && !this.#isClosed && this.#unread.length > 0) {
      const input = this.#unread.shift()!;
      if (this.connection?.connectionZxid === 0) this.greetedAt = this.#world.clock.now;
      if (input === 'open') this.connection = this.#process.replica.accept(this);
      else if (input === 'end') this.connection?.close(undefined);
      else this.#receive(input);
      if (this.connection === undefined) this.close();
    }
  };
}
