import { SnapshotCapture, type State } from '@rookery/state';
import type { SeedSnapshot } from '@rookery/storage';

function* chunksOf(state: State): Generator<Buffer> {
  const capture = new SnapshotCapture(state);
  for (let chunk = capture.next(); chunk !== undefined; chunk = capture.next()) yield chunk;
}

/** The state must not change until the last chunk has been taken. */
export const snapshotOf = (state: State): SeedSnapshot => ({
  zxid: state.appliedZxid,
  version: state.version,
  chunks: chunksOf(state),
});
