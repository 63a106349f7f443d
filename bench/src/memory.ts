import { execFileSync } from 'node:child_process';
import type { Member } from '@rookery/harness';

export function rssMib({ pid }: Member): number {
  return Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)], { encoding: 'utf8' })) / 1024;
}
