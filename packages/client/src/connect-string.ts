import { isIPv6 } from 'node:net';
import { pathProblem } from '@rookery/protocol';
import { invalidArgument } from './errors.js';

const DEFAULT_PORT = 2181;
const HOST_AND_PORT = /^(?:\[(?<ipv6>[^\]]+)\]|(?<name>[^\s:[\]]+))(?::(?<port>\d+))?$/;

export interface Address {
  readonly host: string;
  readonly port: number;
}

export const formatAddress = ({ host, port }: Address): string => `${isIPv6(host) ? `[${host}]` : host}:${port}`;

/** Reads `host:port,host:port/chroot`. With no chroot, `chroot` is `/`. */
export function parseConnectString(text: string): { hosts: Address[]; chroot: string } {
  const refuse = (why: string) => invalidArgument(`the connect string "${text}" is not valid: ${why}`);
  if (typeof text !== 'string' || text.includes('://')) throw refuse('write it as host:port,host:port/chroot');
  const slash = text.includes('/') ? text.indexOf('/') : text.length;
  const chroot = text.slice(slash).trim() || '/';
  const problem = pathProblem(chroot);
  if (problem !== undefined) throw refuse(`in its chroot, ${problem}`);
  if (/,.*:\d+/.test(chroot)) throw refuse('the chroot goes once, after the last host');

  const entries = text.slice(0, slash).split(',');
  const hosts = entries
    .map((entry) => entry.trim())
    .filter((entry) => entry !== '')
    .map((entry) => {
      const groups = HOST_AND_PORT.exec(entry)?.groups;
      const host = groups?.ipv6 ?? groups?.name;
      const port = Number(groups?.port ?? DEFAULT_PORT);
      if (host === undefined || port < 1 || port > 65535) throw refuse(`"${entry}" is not host:port or [IPv6]:port`);
      return { host, port };
    });
  if (hosts.length === 0) throw refuse('it names no host');
  return { hosts, chroot };
}
