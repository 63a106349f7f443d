import { is, pack, unpack } from '@rookery/codec';
import { decodeEntry } from '@rookery/consensus';
import { MalformedError, NewerFormatError } from '@rookery/protocol';
import { Recovery } from '@rookery/replica';
import { SnapshotCapture } from '@rookery/state';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { byteEdit, editBytes, editLeaves, fuzz, isRefused, leafEdit } from '../support/fuzz.js';
import { recordRun } from './samples.js';

const { entries, smallEntries, snapshot } = recordRun();

/** Damage that a checksum has missed, or that was done before it was taken. */
const damage = fc.record({ leaves: fc.array(leafEdit, { maxLength: 3 }), bytes: fc.array(byteEdit, { maxLength: 1 }) });
const damaged = (packed: Buffer, { leaves, bytes }) =>
  editBytes(packed.length === 0 ? packed : pack(editLeaves(unpack(packed, is.anyList, 'a sample'), leaves)), bytes);

/** A state that was accepted must at least be one that can be read out. */
function readOut({ state }: Recovery) {
  const capture = new SnapshotCapture(state);
  while (capture.next() !== undefined) continue;
}

test('a changed entry fails its checksum', { timeout: 0 }, () => {
  const property = fc.property(
    fc.constantFrom(...smallEntries),
    fc.array(byteEdit, { minLength: 1 }),
    (index, edits) => {
      const bytes = editBytes(entries[index].bytes, edits);
      expect(isRefused(() => decodeEntry(bytes), MalformedError)).toBe(!bytes.equals(entries[index].bytes));
    },
  );
  fuzz(property, 5);
});

test("any entry's content is applied, or refused as malformed", { timeout: 0 }, () => {
  const outcomes = new Set();
  const property = fc.property(fc.constantFrom(...smallEntries), damage, (index, edits) => {
    const recovery = new Recovery(0);
    const replay = () => {
      for (const [i, entry] of entries.entries()) {
        recovery.replay(i === index ? { ...entry, payload: damaged(entry.payload, edits) } : entry);
      }
      readOut(recovery);
    };
    outcomes.add(isRefused(replay, MalformedError));
  });
  fuzz(property, 5);
  expect(outcomes.size).toBe(2);
});

test('any snapshot is loaded with the digest that it was taken with, or refused as malformed', { timeout: 0 }, () => {
  const load = (chunks: readonly Buffer[]) => {
    const recovery = new Recovery(0);
    for (const chunk of chunks) recovery.loadChunk(chunk);
    recovery.endSnapshot(snapshot.zxid);
    readOut(recovery);
    return recovery.state.digest;
  };
  const digest = load(snapshot.chunks);
  const index = fc.nat(snapshot.chunks.length - 1);
  const outcomes = new Set();
  const property = fc.property(index, damage, fc.option(index, { freq: 2 }), (at, edits, source) => {
    const isMoved = source !== null && edits.leaves.length === 0;
    const chunks = snapshot.chunks.with(at, damaged(snapshot.chunks[isMoved ? source : at], edits));
    outcomes.add(isRefused(() => expect(load(chunks)).toBe(digest), MalformedError, NewerFormatError));
  });
  fuzz(property, 10);
  expect(outcomes.size).toBe(2);
});
