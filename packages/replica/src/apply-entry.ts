import { type Entry, type LogBase, Membership } from '@rookery/consensus';
import type { ApplyListener, State } from '@rookery/state';

/** What consensus needs to know of a state. */
export const logBaseOf = ({ appliedZxid, version, membership, provisional }: State): LogBase => ({
  appliedZxid,
  version,
  membership: membership === '' ? undefined : Membership.decode(membership),
  provisional,
});

export function applyEntry(state: State, entry: Entry, listener?: ApplyListener): void {
  state.apply(entry.payload, entry.lastZxid, listener);
  state.noteEntry(entry.version, entry.membership?.encode());
}
