import { is } from '@rookery/codec';
import type { MemberId } from '@rookery/consensus';
import { exchangeProofs, type Prover } from '../security/peer-proof.js';
import type { Link } from './link.js';

const helloShape = is.tuple(is.string);

/** An id starts as a stem that says where the data came from, which the first leader adds to. */
const descendsFrom = (id: string, stem: string): boolean =>
  id === stem || stem === '' || (stem.endsWith('-') && id.startsWith(stem));

export interface Identity extends Prover {
  /** Empty while this member has no data. */
  ensembleId(): string;
}

/**
 * Has the two ends of a new link prove who they are and name their ensembles, and closes it if they do not belong
 * together. `dialled` is the member that this one called, if it did.
 */
export function greet(
  link: Link,
  self: Identity,
  dialled: MemberId | undefined,
  done: (peer: MemberId, ensembleId: string) => void,
): void {
  exchangeProofs(link, self, dialled, (peer) => {
    link.send([self.ensembleId()]);
    link.expect(helloShape, ([ensembleId]) => {
      const own = self.ensembleId();
      if (descendsFrom(own, ensembleId) || descendsFrom(ensembleId, own)) done(peer, ensembleId);
      else link.close(`member ${peer} belongs to ensemble ${ensembleId}, and this member to ${own}`);
    });
  });
}
