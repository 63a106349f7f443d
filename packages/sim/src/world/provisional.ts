import type { Zxid } from '@rookery/protocol';
import { SnapshotCapture, type State } from '@rookery/state';
import type { StoredSnapshot } from './disk.js';

/** Marks the state as an import does, and takes its snapshot. */
export function provisionalSnapshot(state: State, lastTxnZxid: Zxid, isPartial: boolean): StoredSnapshot {
  state.startNewEnsemble('stem-', { lastTxnZxid, isPartial });
  const capture = new SnapshotCapture(state);
  const chunks = [];
  for (let chunk; (chunk = capture.next());) chunks.push(Buffer.from(chunk));
  return { zxid: state.appliedZxid, chunks, isDamaged: false };
}
