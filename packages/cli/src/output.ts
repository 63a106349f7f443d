import { isUtf8 } from 'node:buffer';
import type { Stat } from '@rookery/client';
import { hex, printable } from '@rookery/protocol';
import { eraseProgress } from './progress.js';

/** Results, as text or as JSON. Everything but `bytes` is escaped. */
export class Output {
  readonly isJson: boolean;

  constructor(isJson: boolean) {
    this.isJson = isJson;
  }

  /** One result. It resolves when stdout can take more. */
  async print(json: unknown, lines: readonly string[]): Promise<void> {
    if (this.isJson) await this.bytes(`${printable(JSON.stringify(json, withHexIds))}\n`);
    else await this.bytes(lines.map((line) => `${printable(line)}\n`).join(''));
  }

  /** Many results of one line each, in one write. */
  async printEach<T>(items: readonly T[], json: (item: T) => unknown, line: (item: T) => string): Promise<void> {
    const textOf = this.isJson ? (item: T) => JSON.stringify(json(item), withHexIds) : line;
    await this.bytes(items.map((item) => `${printable(textOf(item))}\n`).join(''));
  }

  async bytes(bytes: string | Buffer): Promise<void> {
    if (bytes.length > 0) eraseProgress();
    if (bytes.length === 0 || process.stdout.write(bytes)) return;
    await new Promise((resolve) => process.stdout.write('', resolve));
  }
}

/** A session id does not fit a JSON number. */
const withHexIds = (_: string, value: unknown): unknown => (typeof value === 'bigint' ? hex(value) : value);

export function dataFields(data: Buffer | null): { data: string | null } | { dataBase64: string } {
  return data === null || isUtf8(data) ? { data: data && data.toString() } : { dataBase64: data.toString('base64') };
}

/** Data as lines for a person to read. */
export function dataLines(data: Buffer | null): string[] {
  return data?.length
    ? data
        .toString()
        .replace(/\r?\n$/, '')
        .replaceAll('\t', '    ')
        .split(/\r?\n/)
    : [];
}

/** With the names that zkCli uses. */
export function statLines(stat: Stat): string[] {
  const fields = {
    cZxid: hex(stat.czxid),
    ctime: new Date(stat.ctime).toISOString(),
    mZxid: hex(stat.mzxid),
    mtime: new Date(stat.mtime).toISOString(),
    pZxid: hex(stat.pzxid),
    cversion: stat.cversion,
    dataVersion: stat.version,
    aclVersion: stat.aversion,
    ephemeralOwner: hex(stat.ephemeralOwner),
    dataLength: stat.dataLength,
    numChildren: stat.numChildren,
  };
  return Object.entries(fields).map(([name, value]) => `${name} = ${value}`);
}

export function tableLines(rows: readonly (readonly string[])[]): string[] {
  const widths: number[] = [];
  for (const row of rows) row.slice(0, -1).forEach((cell, i) => (widths[i] = Math.max(widths[i] ?? 0, cell.length)));
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}
