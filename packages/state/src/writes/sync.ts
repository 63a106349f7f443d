import { Code } from '@rookery/protocol';
import type { WriteOperation } from './operation.js';

/** A txn that changes nothing. It commits after every earlier write, which makes the next read linearizable. */
export const sync: WriteOperation<string> = {
  decode: (request) => request.string(),

  prepare(draft, path) {
    draft.reply.string(path);
    return Code.Ok;
  },
};
