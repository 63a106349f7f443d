import { hex, type InspectionRow, Listing, Op } from '@rookery/protocol';
import { invalidArgument } from './errors.js';
import type { Operation } from './operations/operation.js';
import type { Link } from './session/link.js';

/** With neither, all sessions. */
export interface InspectionQuery {
  /** One session, with its ephemerals and watches. */
  readonly session?: bigint | undefined;
  /** The watches that a change to this path can fire. */
  readonly watchersOf?: string | undefined;
}

const page = (listing: number, subject: string): Operation<{ rows: InspectionRow[]; isDone: boolean }> => ({
  opcode: Op.Inspect,
  kind: 'read',
  path: undefined,
  encode: (writer) => writer.int(listing).string(subject),
  decode: (reader) => ({
    rows: reader.strings().map((row) => JSON.parse(row) as InspectionRow),
    isDone: reader.bool(),
  }),
});

export async function* inspect(
  link: Link,
  query: InspectionQuery,
  signal?: AbortSignal,
): AsyncGenerator<InspectionRow> {
  if (link.extensions.length === 0) throw invalidArgument('only Rookery lists its sessions and watches');
  let request = page(Listing.Sessions, '');
  if (query.session !== undefined) request = page(Listing.Session, hex(query.session));
  if (query.watchersOf !== undefined) request = page(Listing.Watchers, link.chroot.toServer(query.watchersOf));
  for (; ; request = page(Listing.More, '')) {
    const { rows, isDone } = await link.submit(request, signal);
    yield* rows;
    if (isDone) return;
  }
}
