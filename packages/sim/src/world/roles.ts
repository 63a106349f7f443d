import type { MemberId, MemberSpec, Membership } from '@rookery/consensus';

/** A simulated member is reached by its id, so its line holds only its role. */
export const specFor = (id: MemberId, isVoter: boolean): MemberSpec => ({
  id,
  isVoter,
  address: isVoter ? 'participant' : 'observer',
});

export function parseMembers(items: readonly string[]): MemberSpec[] {
  return items.map((item) => specFor(parseInt(item.slice('server.'.length)), item.endsWith('participant')));
}

const knownElectorates = new WeakMap<Membership, MemberId[][]>();

/** The sets of voters that must each have a majority. The checkers use this, and not the product's own counting. */
export function electorates(membership: Membership): readonly (readonly MemberId[])[] {
  let groups = knownElectorates.get(membership);
  if (groups === undefined) {
    groups = [membership.members, membership.outgoing]
      .filter((group) => group.length > 0)
      .map((group) => group.filter(({ isVoter }) => isVoter).map(({ id }) => id));
    knownElectorates.set(membership, groups);
  }
  return groups;
}

export function hasQuorum(membership: Membership, agrees: (id: MemberId) => boolean): boolean {
  return electorates(membership).every((voters) => voters.filter(agrees).length * 2 > voters.length);
}
