import { type Entry, Membership } from '@rookery/consensus';
import type { ApplyListener, State } from '@rookery/state';

export const membershipOf = ({ membership }: State): Membership | undefined =>
  membership === '' ? undefined : Membership.decode(membership);

export function applyEntry(state: State, entry: Entry, listener?: ApplyListener): void {
  state.apply(entry.payload, entry.lastZxid, listener);
  if (entry.membership !== undefined) state.membership = entry.membership.encode();
}
