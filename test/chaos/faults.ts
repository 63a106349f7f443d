import { appendFileSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Member } from '@rookery/harness';
import { expect } from 'vitest';
import type { Stage } from './stage.js';

export interface Scene extends Stage {
  readonly victim: Member;
  readonly others: readonly Member[];
}

export interface Fault {
  readonly name: string;
  /** Whether the victim's process ends. */
  readonly isFatal?: boolean;
  /** Whether the ensemble may stop taking writes until the fault is over. */
  readonly losesQuorum?: boolean;
  strike(scene: Scene): unknown;
}

const ids = (members: readonly Member[]) => members.map(({ id }) => id);

/** Fills the disk until the member has ended, as its first failed write must make it do. */
export async function fillDisk({ disks, victim }: Pick<Scene, 'disks' | 'victim'>) {
  const ballast = join(disks.get(victim.id)!, 'ballast');
  const block = Buffer.alloc(1 << 20);
  const fill = () => {
    for (;;) appendFileSync(ballast, block);
  };
  const logged = victim.log().length;
  // The member gives up its history, and so frees some space again.
  const topUp = setInterval(() => expect(fill).toThrow(/ENOSPC/), 20);
  expect(await victim.exited.finally(() => clearInterval(topUp))).toBe(1);
  expect(victim.log().slice(logged)).toMatch(/stopping: \S+rookery\S* cannot be used \(.*no space left on device/i);
  await victim.kill();
  rmSync(ballast);
}

/** Each strikes the leader or a follower. */
export const FAULTS: readonly Fault[] = [
  { name: 'kill -9', isFatal: true, strike: ({ victim }) => victim.kill() },
  { name: 'SIGSTOP', strike: ({ victim }) => victim.signal('SIGSTOP') },
  { name: 'SIGTERM', isFatal: true, strike: async ({ victim }) => expect(await victim.kill('SIGTERM')).toBe(0) },
  { name: 'full disk', isFatal: true, strike: fillDisk },
  {
    name: 'lost disk',
    isFatal: true,
    async strike({ disks, victim }) {
      await victim.kill();
      const disk = disks.get(victim.id)!;
      for (const name of readdirSync(disk)) rmSync(join(disk, name), { recursive: true });
    },
  },
  { name: 'partition', strike: ({ network, victim, others }) => network.partition([victim.id], ids(others)) },
  { name: 'one link cut', strike: ({ network, victim, others }) => network.partition([victim.id], [others[0].id]) },
  {
    name: 'one-way partition',
    strike: ({ network, victim, others }) => others.forEach(({ id }) => network.block(id, victim.id)),
  },
  {
    name: 'all links cut',
    losesQuorum: true,
    strike({ network, victim, others }) {
      network.partition([victim.id], ids(others));
      network.partition([others[0].id], [others[1].id]);
    },
  },
];

export const KILL_ALL: Fault = {
  name: 'kill -9 of all',
  losesQuorum: true,
  strike: ({ ensemble }) => ensemble.killAll(),
};

/** Undoes any fault. A member that ended by itself is not started again, so that waiting for it fails. */
export async function heal({ network, ensemble }: Stage) {
  network.heal();
  for (const member of ensemble.members) {
    if (member.running) member.signal('SIGCONT');
    else if (!member.meantToServe) member.start();
  }
  await ensemble.waitServing();
}
