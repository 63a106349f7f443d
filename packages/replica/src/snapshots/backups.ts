import type { SnapshotSource } from '@rookery/consensus';
import { BackupStatus, Code, type Reader, type Writer, type Zxid } from '@rookery/protocol';
import { type Caller, SUPER_IDENTITY } from '@rookery/state';
import type { ReplicaHost } from '../host.js';
import type { Replicated } from '../replicated.js';
import type { Snapshotter } from './snapshotter.js';

export interface BackupReader {
  readonly caller: Caller;
  readonly isClosed: boolean;
}

type Host = Pick<ReplicaHost, 'snapshots' | 'wake'>;

interface Transfer {
  /** The snapshot must hold this. */
  readonly wantedZxid: Zxid;
  source: SnapshotSource | undefined;
  index: number;
  /** Undefined while it is being read. */
  chunk: Buffer | 'end' | 'damaged' | undefined;
}

/** Hands out snapshot files to clients, a chunk for each request. A reader holds one open file and one chunk. */
export class Backups {
  readonly #host: Host;
  readonly #replicated: Replicated;
  readonly #snapshotter: Pick<Snapshotter, 'demand'>;
  readonly #transfers = new Map<BackupReader, Transfer>();

  constructor(host: Host, replicated: Replicated, snapshotter: Pick<Snapshotter, 'demand'>) {
    this.#replicated = replicated;
    this.#snapshotter = snapshotter;
    this.#host = host;
  }

  answer(reader: BackupReader, request: Reader, reply: Writer): Code {
    if (!reader.caller.identities.includes(SUPER_IDENTITY)) return Code.NoAuth;
    const index = request.int();
    if (reader.isClosed) return Code.BadArguments;
    if (index === 0 && this.#transfers.get(reader)?.index !== 0) {
      this.cancel(reader);
      this.#transfers.set(reader, {
        wantedZxid: this.#replicated.state.appliedZxid,
        source: undefined,
        index,
        chunk: undefined,
      });
    }
    const transfer = this.#transfers.get(reader);
    if (transfer?.index !== index) return Code.BadArguments;
    const { chunk, source } = transfer;
    if (source === undefined) this.#open(transfer);
    if (source === undefined || chunk === undefined) {
      reply.int(BackupStatus.NotYet).long(0).buffer(null);
    } else if (typeof chunk === 'string') {
      this.cancel(reader);
      if (chunk === 'damaged') return Code.DataInconsistency;
      reply.int(BackupStatus.End).long(source.zxid).buffer(null);
    } else {
      reply.int(BackupStatus.Chunk).long(source.zxid).buffer(chunk);
      transfer.index++;
      readAhead(transfer, source);
    }
    return Code.Ok;
  }

  cancel(reader: BackupReader): void {
    this.#transfers.get(reader)?.source?.close();
    this.#transfers.delete(reader);
  }

  #open(transfer: Transfer): void {
    const source = this.#host.snapshots.openNewest();
    if (source !== undefined && source.zxid >= transfer.wantedZxid) return readAhead(transfer, source);
    source?.close();
    this.#snapshotter.demand();
    this.#host.wake();
  }
}

function readAhead(transfer: Transfer, source: SnapshotSource): void {
  transfer.source = source;
  transfer.chunk = undefined;
  source.next((chunk) => (transfer.chunk = chunk));
}
