import { hasCode } from '../errors.js';
import type { Operation, Outcome, Script } from './operation.js';

/** Sends one operation, and later calls one of the two functions. */
export type Send = <T>(operation: Operation<T>, resolve: (value: T) => void, reject: (error: unknown) => void) => void;

/** Sends one request, and returns its result or throws its error. */
export function* ask<T>(operation: Operation<T>): Script<T> {
  const outcome = (yield [operation])[0]!;
  if ('error' in outcome) throw outcome.error;
  return outcome.value as T;
}

/** As `ask`, but the result is undefined if there is no such node. */
export function* askIfExists<T>(operation: Operation<T>): Script<T | undefined> {
  try {
    return yield* ask(operation);
  } catch (error) {
    if (!hasCode(error, 'NO_NODE')) throw error;
    return undefined;
  }
}

/** Runs scripts side by side, so that their requests share each round trip. It throws as soon as one of them does. */
export function* all<T>(scripts: readonly Script<T>[]): Script<T[]> {
  let steps = scripts.map((script) => script.next());
  while (steps.some(({ done }) => !done)) {
    const outcomes = yield steps.flatMap((step) => (step.done ? [] : step.value));
    let at = 0;
    steps = steps.map((step, i) =>
      step.done ? step : scripts[i]!.next(outcomes.slice(at, (at += step.value.length))),
    );
  }
  return steps.map(({ value }) => value as T);
}

/** Runs a script to its end. An operation that it yields several times in one round is sent only once. */
export function runScript<T>(script: Script<T>, send: Send, done: (outcome: Outcome<T>) => void): void {
  const resume = (previous: readonly Outcome[]): void => {
    let step;
    try {
      step = script.next(previous);
    } catch (error) {
      return done({ error });
    }
    if (step.done) return done({ value: step.value });
    const round = step.value;
    const distinct = new Set(round);
    const outcomes = new Map<Operation<unknown>, Outcome>();
    for (const operation of distinct) {
      const settle = (outcome: Outcome): void => {
        if (outcomes.set(operation, outcome).size === distinct.size) resume(round.map((each) => outcomes.get(each)!));
      };
      send(
        operation,
        (value) => settle({ value }),
        (error) => settle({ error }),
      );
    }
  };
  resume([]);
}
