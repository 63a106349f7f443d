import { is } from '@rookery/codec';
import type { MemberId } from '@rookery/consensus';
import type { Link } from './link.js';

const PEER_PROTOCOL = 1;
const helloShape = is.tuple(is.natural, is.natural, is.natural, is.string);

export interface Identity {
  readonly id: MemberId;
  /** Empty while this member has no data. */
  ensembleId(): string;
  isMember(id: MemberId): boolean;
}

/**
 * Has the two ends of a new link introduce themselves, and closes it if they do not belong together.
 * `dialled` is the member that this one called, if it did.
 */
export function greet(link: Link, self: Identity, dialled: MemberId | undefined, done: (peer: MemberId) => void): void {
  const introduce = (to: MemberId): void => link.send([PEER_PROTOCOL, self.id, to, self.ensembleId()]);
  if (dialled !== undefined) introduce(dialled);
  link.expect(helloShape, ([protocol, from, to, ensembleId]) => {
    // Even a refused caller gets an answer, so that it can log the same reason.
    if (dialled === undefined) introduce(from);
    const own = self.ensembleId();
    if (protocol !== PEER_PROTOCOL)
      return link.close(`member ${from} speaks peer protocol ${protocol}, not ${PEER_PROTOCOL}`);
    if (from !== (dialled ?? from)) return link.close(`the address of member ${dialled} leads to member ${from}`);
    if (to !== self.id) return link.close(`member ${from} takes this member for member ${to}`);
    if (from === self.id || !self.isMember(from))
      return link.close(`member ${from} is not a peer in this configuration`);
    if (own !== '' && ensembleId !== '' && ensembleId !== own) {
      return link.close(`member ${from} belongs to ensemble ${ensembleId}, and this member to ${own}`);
    }
    done(from);
  });
}
