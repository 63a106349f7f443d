import { readFileSync, statSync } from 'node:fs';

/** A configuration that we will not start on. The message names the file, the key and the reason, and never a value. */
export class ConfigError extends Error {
  override readonly name = 'ConfigError';
  readonly code = 'BAD_CONFIG';
}

/** One `key=value`, wherever it was given. */
export interface Property {
  readonly key: string;
  readonly value: string;
  /** A file and line, or an environment variable. */
  readonly origin: string;
}

const MAX_FILE_BYTES = 2 ** 20;

export function readBytes(file: string): Buffer {
  try {
    if (statSync(file).size <= MAX_FILE_BYTES) return readFileSync(file);
  } catch (cause) {
    throw new ConfigError(`${file}: cannot be read (${(cause as NodeJS.ErrnoException).code})`, { cause });
  }
  throw new ConfigError(`${file}: is larger than 1 MiB`);
}

export function readText(file: string): string {
  const text = new TextDecoder().decode(readBytes(file));
  if (text.includes('\0')) throw new ConfigError(`${file}: is UTF-16 or not text: save it as UTF-8`);
  return text.replace(/\r\n?/g, '\n');
}
