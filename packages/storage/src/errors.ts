import { MalformedError, NewerFormatError } from '@rookery/protocol';

export type StorageErrorCode =
  | 'DAMAGED'
  | 'NEWER_FORMAT'
  | 'ZOOKEEPER_DATA'
  | 'IN_USE'
  | 'MISMATCHED_FOLDERS'
  | 'IO_FAILED'
  | 'NOT_EMPTY'
  | 'NO_DATA';

/** A refusal or a failed write. The message is one line that names the file and says what to do. */
export class StorageError extends Error {
  override readonly name = 'StorageError';
  readonly code: StorageErrorCode;
  readonly path: string;

  constructor(code: StorageErrorCode, path: string, problem: string, options?: ErrorOptions) {
    super(`${path} ${problem}`.replace(/\p{Cc}+/gu, ' '), options);
    this.code = code;
    this.path = path;
  }
}

/** A file that does not hold what was written to it. Whoever catches this falls back, repairs or refuses. */
export class Damage extends Error {
  override readonly name = 'Damage';
  readonly path: string;
  readonly problem: string;

  constructor(path: string, problem: string) {
    super(`${path} is damaged (${problem})`);
    this.path = path;
    this.problem = problem;
  }
}

export const codeOf = (error: unknown): unknown => (error as { code?: unknown } | undefined)?.code;

/** `level` wraps what LevelDB said. */
const rootOf = (error: Error): Error => (error.cause instanceof Error ? rootOf(error.cause) : error);

export const isOutOfSpace = (error: unknown): boolean => codeOf(error) === 'ENOSPC';

/** Explains a failure to read `path`. Only wrong or missing content is damage: a read that failed says nothing of it. */
export function readFailure(path: string, error: unknown): Error {
  if (error instanceof MalformedError) return new Damage(path, error.message);
  if (codeOf(error) === 'ENOENT') {
    const missing = (error as NodeJS.ErrnoException).path ?? path;
    return new Damage(path, `${missing === path ? 'it' : missing} is missing`);
  }
  return ioFailure(path, error);
}

/** Explains an error of the system or of LevelDB, or data from a newer release. Any other is passed on as it is. */
export function ioFailure(path: string, error: unknown): Error {
  if (error instanceof NewerFormatError) {
    const problem = `is from a newer Rookery (${error.message}): run that release or a later one`;
    return new StorageError('NEWER_FORMAT', path, problem, { cause: error });
  }
  const cause = error as NodeJS.ErrnoException;
  if (cause.syscall === undefined && !String(cause.code).startsWith('LEVEL_')) return cause;
  const problem = `cannot be used (${rootOf(cause).message}): check its permissions, its disk and the free space`;
  return new StorageError('IO_FAILED', cause.path ?? path, problem, { cause });
}

/** The result of `work`, or the damage that stopped it. */
export async function orDamage<T>(work: Promise<T>): Promise<T | Damage> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof Damage) return error;
    throw error;
  }
}
