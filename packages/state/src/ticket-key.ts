import { MalformedError } from '@rookery/protocol';

export const TICKET_KEY_BYTES = 32;

export function checkTicketKey(key: Buffer): Buffer {
  if (key.length !== TICKET_KEY_BYTES) throw new MalformedError('a ticket key has the wrong length');
  return key;
}
