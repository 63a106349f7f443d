import { is } from '@rookery/codec';
import { bytesOf, MalformedError, Reader, Writer } from '@rookery/protocol';
import type { Acl } from '../access/acl.js';
import type { MapKey } from '../text-map.js';
import type { AclTable } from '../tree/acl-table.js';

/**
 * Log entries and snapshot chunks share one layout: the ACLs that they use, a flat list of scalars, and one blob.
 * MessagePack then makes one array and one Buffer for a whole batch, and none for a record.
 */
export type Packed = [aclKeys: string[], fields: unknown[], blob: Buffer];
export const packedShape = is.tuple(is.list(is.string), is.anyList, is.buffer);

export class FieldWriter {
  fields: unknown[] = [];
  readonly blob = new Writer(4096);
  readonly #acls: Acl[] = [];
  readonly #aclIndexes = new Map<MapKey, number>();
  #textBytes = 0;
  readonly #marked = { fields: 0, blobBytes: 0, acls: 0, textBytes: 0 };

  /** Close to the packed size. */
  get sizeBytes(): number {
    return this.blob.length + this.#textBytes + this.fields.length;
  }

  /** Counts a string that is about to be pushed. */
  text(value: string): string {
    this.#textBytes += value.length;
    return value;
  }

  acl(acl: Acl): number {
    let index = this.#aclIndexes.get(acl.mapKey);
    if (index === undefined) {
      this.#aclIndexes.set(acl.mapKey, (index = this.#acls.push(acl) - 1));
      this.#textBytes += acl.key.length;
    }
    return index;
  }

  mark(): void {
    const marked = this.#marked;
    marked.fields = this.fields.length;
    marked.blobBytes = this.blob.length;
    marked.acls = this.#acls.length;
    marked.textBytes = this.#textBytes;
  }

  /** Takes back all that was written since `mark`. */
  rewind(): void {
    const marked = this.#marked;
    this.fields.length = marked.fields;
    this.blob.truncate(marked.blobBytes);
    for (const { mapKey } of this.#acls.splice(marked.acls)) this.#aclIndexes.delete(mapKey);
    this.#textBytes = marked.textBytes;
  }

  /** Hands the content to `encode`, and empties the writer. */
  take(encode: (packed: Packed) => Buffer): Buffer {
    const encoded = encode([this.#acls.splice(0).map(({ key }) => key), this.fields, this.blob.written()]);
    this.fields = [];
    this.blob.clear();
    this.#aclIndexes.clear();
    this.#textBytes = 0;
    return encoded;
  }
}

/** Checks each field as it is read, and throws `MalformedError`. */
export class FieldReader {
  readonly blob: Reader;
  readonly #fields: unknown[];
  readonly #acls: Acl[];
  #at = 0;

  constructor([aclKeys, fields, blob]: Packed, known: AclTable) {
    this.#acls = aclKeys.map((key) => known.resolve(key));
    this.#fields = fields;
    this.blob = new Reader().reset(bytesOf(blob), 0, blob.length);
  }

  get done(): boolean {
    return this.#at >= this.#fields.length;
  }

  number(): number {
    const value = this.#fields[this.#at++];
    return typeof value === 'number' ? value : wrongField('a number');
  }

  bigint(): bigint {
    const value = this.#fields[this.#at++];
    return typeof value === 'bigint' ? value : wrongField('a session id');
  }

  string(): string {
    const value = this.#fields[this.#at++];
    return typeof value === 'string' ? value : wrongField('a string');
  }

  /** The blob's next buffer, in memory that pins nothing else. */
  ownBuffer(): Buffer {
    const view = this.blob.buffer() ?? wrongField('its bytes');
    return Buffer.from(new Uint8Array(view).buffer);
  }

  acl(): Acl {
    return this.#acls[this.number()] ?? wrongField('an ACL');
  }
}

function wrongField(expected: string): never {
  throw new MalformedError(`a record lacks ${expected}`);
}
