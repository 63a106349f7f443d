import { operationName, requestEnds, requestStarts, type RequestStart } from '../diagnostics.js';
import { retraced } from '../errors.js';
import type { Operation, Outcome } from '../operations/operation.js';
import { now } from './node-host.js';
import type { Session } from './session.js';

/** How many outcomes are on their way through `later`. Those that follow must take the same way, to stay in order. */
let delayedCount = 0;

/**
 * The stack of an error that is made as a reply is read shows only the socket. V8 adds the functions that await a
 * promise to an error that is made in one of that promise's callbacks, so a failure is made again there. That spares
 * every request the cost of taking a stack at the call.
 */
function later<T>(outcome: Outcome<T>): Promise<T> {
  delayedCount++;
  // The first `then` gives the caller's promise time to adopt this one.
  return Promise.resolve(outcome)
    .then()
    .then(() => {
      delayedCount--;
      if ('error' in outcome) throw retraced(outcome.error);
      return outcome.value;
    });
}

/** `Session.send` as a promise. Arguments that cannot be encoded are thrown, for the caller to describe. */
export function submit<T>(session: Session, operation: Operation<T>, signal?: AbortSignal): Promise<T> {
  let settle!: (result: T | Promise<T>) => void;
  const promise = new Promise<T>((resolve) => (settle = resolve));
  const resolve = (value: T): void => settle(delayedCount === 0 ? value : later({ value }));
  const reject = (error: unknown): void => settle(later({ error }));
  if (requestStarts.hasSubscribers || requestEnds.hasSubscribers)
    sendObserved(session, operation, resolve, reject, signal);
  else session.send(operation, resolve, reject, signal);
  return promise;
}

function sendObserved<T>(
  session: Session,
  operation: Operation<T>,
  resolve: (result: T) => void,
  reject: (error: unknown) => void,
  signal: AbortSignal | undefined,
): void {
  const { opcode, path } = operation;
  const request: RequestStart = { operation: operationName(opcode), path, sessionId: session.key.id };
  const startedAtMs = now();
  const end = (error: unknown): void => {
    const message = { request, durationMs: now() - startedAtMs, error };
    // A subscriber may call the client, so it must not run in the midst of the pipeline's work.
    void Promise.resolve().then(() => requestEnds.publish(message));
  };
  const succeed = (value: T): void => {
    end(undefined);
    resolve(value);
  };
  const fail = (error: unknown): void => {
    end(error);
    reject(error);
  };
  session.send(operation, succeed, fail, signal);
  requestStarts.publish(request);
}
