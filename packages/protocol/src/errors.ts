/** Bytes from outside (a client, a peer or a file) that do not follow their format. */
export class MalformedError extends Error {
  override readonly name = 'MalformedError';
}

/** Sound data from a later release. It is not a `MalformedError`, so that nothing ever takes it for damage. */
export class NewerFormatError extends Error {
  override readonly name = 'NewerFormatError';
  readonly code = 'NEWER_FORMAT';
}

/** A fault in Rookery itself. Nothing catches it: the process must stop. */
export class InvariantError extends Error {
  override readonly name = 'InvariantError';
}

export function invariant(holds: unknown, claim: string): asserts holds {
  if (!holds) throw new InvariantError(`broken invariant: ${claim}`);
}
