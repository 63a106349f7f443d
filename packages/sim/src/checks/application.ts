import { type RookeryError, serverError, type WatchEvent } from '@rookery/client/internal';
import type { MultiResult, Reply } from '@rookery/harness';
import { Code, EventType, Op } from '@rookery/protocol';
import type { Call } from '../clients/call.js';
import { isWrite, type Operation } from '../clients/operations.js';
import { checkSame } from './same.js';
import { check } from './violation.js';

export type Outcome = { readonly value: unknown } | { readonly error: RookeryError };

const EVENT_NAMES: Record<number, WatchEvent['type']> = {
  [EventType.Created]: 'created',
  [EventType.Deleted]: 'deleted',
  [EventType.DataChanged]: 'changed',
  [EventType.ChildrenChanged]: 'children',
};

/** As a listener should be told it. */
export const eventFor = ({ type, path }: { type: number; path: string }): WatchEvent => ({
  type: EVENT_NAMES[type]!,
  path,
});

/** The other checkers judge what is on the wire. This one holds the shipped client to passing that on truthfully. */
export function checkOutcome(operation: Operation, { reply, sentAt }: Call, outcome: Outcome): void {
  const told = 'error' in outcome ? ['error', outcome.error.code, outcome.error.index] : ['value', outcome.value];
  if (reply !== undefined) {
    return checkSame(told, outcomeOf(operation, reply), 'client', 'a result is what the member answered', operation);
  }
  const mayHaveRun = sentAt !== undefined && isWrite(operation) && operation.kind !== 'sync';
  const isTrue = 'error' in outcome && (outcome.error.code === 'OUTCOME_UNKNOWN') === mayHaveRun;
  check(isTrue, 'client', 'just the writes that were sent and not answered have an unknown outcome', [operation, told]);
}

function outcomeOf(operation: Operation, { code, value }: Reply): unknown[] {
  if (operation.kind === 'exists' && code === Code.NoNode) return ['value', undefined];
  if (code !== Code.Ok) return ['error', serverError(code).code, undefined];
  if (operation.kind !== 'multi') return ['value', operation.kind === 'sync' ? undefined : value];
  const results = value as MultiResult[];
  const index = results.findIndex(({ op, code }) => op === Op.Error && code !== Code.Ok);
  if (index >= 0) return ['error', serverError(results[index]!.code).code, index];
  const steps = operation.steps.map(({ kind }, at) =>
    kind === 'set' ? { kind, stat: results[at]!.value } : { kind, ...(results[at]!.value as object | undefined) },
  );
  return ['value', steps];
}
