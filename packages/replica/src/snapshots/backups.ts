import { BackupStatus, Code, type Reader, type Writer, type Zxid } from '@rookery/protocol';
import { SUPER_IDENTITY } from '@rookery/state';
import type { Connection } from '../clients/connection.js';
import type { ReplicaHost } from '../host.js';
import type { SnapshotSource } from './store.js';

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
  readonly #host: ReplicaHost;
  readonly #transfers = new Map<Connection, Transfer>();
  /** Whether a reader waits for a newer snapshot than there is. */
  #wantsSnapshot = false;

  constructor(host: ReplicaHost) {
    this.#host = host;
  }

  answer(connection: Connection, request: Reader, reply: Writer): Code {
    if (!connection.caller.identities.includes(SUPER_IDENTITY)) return Code.NoAuth;
    const index = request.int();
    if (connection.isClosed) return Code.BadArguments;
    if (index === 0 && this.#transfers.get(connection)?.index !== 0) {
      this.cancel(connection);
      this.#transfers.set(connection, {
        wantedZxid: connection.clients.state.appliedZxid,
        source: undefined,
        index,
        chunk: undefined,
      });
    }
    const transfer = this.#transfers.get(connection);
    if (transfer?.index !== index) return Code.BadArguments;
    const { chunk, source } = transfer;
    if (source === undefined) this.#open(transfer);
    if (source === undefined || chunk === undefined) {
      reply.int(BackupStatus.NotYet).long(0).buffer(null);
    } else if (typeof chunk === 'string') {
      this.cancel(connection);
      if (chunk === 'damaged') return Code.DataInconsistency;
      reply.int(BackupStatus.End).long(source.zxid).buffer(null);
    } else {
      reply.int(BackupStatus.Chunk).long(source.zxid).buffer(chunk);
      transfer.index++;
      readAhead(transfer, source);
    }
    return Code.Ok;
  }

  cancel(connection: Connection): void {
    this.#transfers.get(connection)?.source?.close();
    this.#transfers.delete(connection);
  }

  /** True once for each time that a snapshot was asked for. */
  takeDemand(): boolean {
    const wanted = this.#wantsSnapshot;
    this.#wantsSnapshot = false;
    return wanted;
  }

  #open(transfer: Transfer): void {
    const source = this.#host.snapshots.openNewest();
    if (source !== undefined && source.zxid >= transfer.wantedZxid) return readAhead(transfer, source);
    source?.close();
    this.#wantsSnapshot = true;
    this.#host.wake();
  }
}

function readAhead(transfer: Transfer, source: SnapshotSource): void {
  transfer.source = source;
  transfer.chunk = undefined;
  source.next((chunk) => (transfer.chunk = chunk));
}
