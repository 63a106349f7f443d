// A dump is JSON lines: a header, one line for each node, and an end line that shows that nothing is missing.
import type { AclEntry } from '@rookery/client';
import { pathProblem } from '@rookery/protocol';
import { aclFields, fromBase64, parsePerms } from '../arguments.js';
import { dataFields } from '../output.js';
import type { Entry } from './contents.js';

const FORMAT = 'rookery-dump';
const VERSION = 1;
const NODE_FIELDS = new Set(['path', 'data', 'dataBase64', 'acl', 'ephemeral', 'unreadable']);

export const END = { end: true };

export const headerOf = (root: string): object => ({ format: FORMAT, version: VERSION, root });

export function recordOf(entry: Entry): object {
  if (entry.isUnreadable) return { path: entry.path, unreadable: true };
  const { path, data, acl, isEphemeral } = entry;
  return { path, ...dataFields(data), acl: acl && aclFields(acl), ephemeral: isEphemeral || undefined };
}

/** Only ASCII is written, so that neither a terminal nor a shell that changes the encoding can misread it. */
export function lineOf(record: object): string {
  const escape = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return `${JSON.stringify(record).replace(/[\u007f-\uffff]/g, escape)}\n`;
}

export type Fields = Record<string, unknown>;

export function fieldsIn(line: string): Fields {
  let value: unknown;
  try {
    value = JSON.parse(line);
  } catch {
    // The parser's message would quote the line, which may hold a secret.
    throw new Error('it is not JSON; the dump may be cut short, compressed or reformatted');
  }
  if (typeof value !== 'object' || value === null) throw new Error('it is not a JSON object');
  return value as Fields;
}

export function rootIn({ format, version, root }: Fields): string {
  if (format !== FORMAT) throw new Error(`a dump starts with ${JSON.stringify(headerOf('/path'))}`);
  if (version !== VERSION) throw new Error(`this release reads only dumps of version ${VERSION}`);
  return pathIn(root);
}

export function entryIn(fields: Fields): Entry {
  for (const name in fields) if (!NODE_FIELDS.has(name)) throw new Error(`a node has no field "${name}"`);
  const path = pathIn(fields.path);
  if (flagIn(fields, 'unreadable')) return { path, isUnreadable: true };
  return { path, data: dataIn(fields), acl: aclIn(fields.acl), isEphemeral: flagIn(fields, 'ephemeral') };
}

function pathIn(value: unknown): string {
  const problem = typeof value === 'string' ? pathProblem(value) : 'it must be a string';
  if (problem !== undefined) throw new Error(`the path is not valid: ${problem}`);
  return value as string;
}

function flagIn(fields: Fields, name: string): boolean {
  const value = fields[name] ?? false;
  if (typeof value !== 'boolean') throw new Error(`"${name}" must be true or false`);
  return value;
}

function dataIn({ data, dataBase64 }: Fields): Buffer | null {
  if (data === undefined && typeof dataBase64 === 'string') return fromBase64(dataBase64);
  if (dataBase64 === undefined && data === null) return null;
  // Half of a surrogate pair has no UTF-8.
  if (dataBase64 === undefined && typeof data === 'string' && !/\p{Cs}/u.test(data)) return Buffer.from(data);
  throw new Error('a node needs either "data", as text or null, or "dataBase64"');
}

function aclIn(value: unknown): AclEntry[] | undefined {
  if (value === undefined) return undefined;
  const malformed = () => new Error('"acl" must be a list such as [{"scheme":"world","id":"anyone","perms":"cdrwa"}]');
  if (!Array.isArray(value) || value.length === 0) throw malformed();
  return value.map((entry: Fields | null) => {
    const { scheme, id, perms } = entry ?? {};
    if (typeof scheme !== 'string' || typeof id !== 'string') throw malformed();
    if (typeof perms !== 'string' || !/^[cdrwa]*$/.test(perms)) throw malformed();
    return { scheme, id, perms: parsePerms(perms) };
  });
}
