import type { Operation } from '../operations/operation.js';
import type { Session } from './session.js';

/** `Session.send` as a promise. Arguments that cannot be encoded are thrown, for the caller to describe. */
export function submit<T>(session: Session, operation: Operation<T>, signal?: AbortSignal): Promise<T> {
  let resolve!: (result: T) => void;
  let reject!: (error: unknown) => void;
  const promise = new Promise<T>((onResult, onError) => {
    resolve = onResult;
    reject = onError;
  });
  session.send(operation, resolve, reject, signal);
  return promise;
}
