import type { ServerResponse } from 'node:http';
import { printable } from '@rookery/protocol';

export interface Reply {
  readonly status: number;
  readonly type: string;
  readonly body: string;
}

const HEADERS = {
  allow: 'GET, HEAD',
  'cache-control': 'no-store',
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

export const text = (status: number, line: string): Reply => ({ status, type: 'text/plain', body: `${line}\n` });

/** The body is often printed to a terminal, so the control characters that JSON leaves alone are escaped too. */
export function json(status: number, value: object): Reply {
  const lines = JSON.stringify(value, undefined, 2).split('\n');
  return { status, type: 'application/json', body: `${lines.map(printable).join('\n')}\n` };
}

export function send(response: ServerResponse, { status, type, body }: Reply): void {
  const content = { 'content-type': `${type}; charset=utf-8`, 'content-length': Buffer.byteLength(body) };
  response.writeHead(status, { ...HEADERS, ...content }).end(body);
}
