import { invariant, MalformedError } from '@rookery/protocol';
import { type Codec, type Fields, record, type RecordOf } from './records.js';

export interface MessageDeclaration {
  /** The first item on the wire. A number is never used for another message. */
  readonly code: number;
  /** The ensemble version from which it may be sent. */
  readonly since: number;
  readonly fields: Fields;
}

/** The one declaration of some messages, by name. Their types, their checks and their encoding are derived from it. */
export type MessageTable = Readonly<Record<string, MessageDeclaration>>;

export type MessageOf<Table extends MessageTable, Name extends keyof Table = keyof Table> = Name extends unknown
  ? { readonly type: Name } & RecordOf<Table[Name]['fields']>
  : never;

/** A message travels as a record whose first field is its code. */
export function messageCodec<Table extends MessageTable>(table: Table): Codec<MessageOf<Table>> {
  const byName = new Map<unknown, Codec<unknown>>();
  const byCode = new Map<unknown, Codec<unknown>>();
  for (const [name, { code, fields }] of Object.entries(table)) {
    invariant(!byCode.has(code), 'each message has a code of its own');
    const type = { encode: () => code, decode: () => name };
    const codec = record(`the message ${name}`, { type, ...fields });
    byName.set(name, codec);
    byCode.set(code, codec);
  }
  return {
    encode: (message) => byName.get(message.type)!.encode(message),
    decode(wire) {
      const codec = Array.isArray(wire) ? byCode.get(wire[0]) : undefined;
      if (codec === undefined) throw new MalformedError('a message is of no known type');
      return codec.decode(wire) as MessageOf<Table>;
    },
  };
}
