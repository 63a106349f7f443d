import { setTimeout as sleep } from 'node:timers/promises';
import type { Ensemble, Member } from '@rookery/harness';

/** What a fault may use of its round. */
export interface Scene {
  readonly ensemble: Ensemble;
  /** Says which member's connections are expected to drop from now on. */
  blame(member: Member): void;
  /** Resolves once a write has been acknowledged in a later epoch than the round began in. */
  newLeader(): Promise<unknown>;
}

export interface Fault {
  readonly name: string;
  readonly title: string;
  /** How many times shorter than the peer's the gap should be. */
  readonly goal?: number;
  /** How much of the time after the fault the picture shows. Undefined leaves it out of the picture. */
  readonly pictureMs?: number;
  /**
   * The member that the fault hits. For `all`, clients connect to every member. Otherwise they avoid the one that is
   * hit.
   */
  readonly target: 'leader' | 'follower' | 'all';
  /** Resolves once the ensemble has recovered. */
  strike(scene: Scene, victim: Member): Promise<unknown>;
}

/** Nothing marks the end of a follower's crash, so its effects are watched for this long. */
const FOLLOWER_WATCH_MS = 400;

const signalLeader = (signal: NodeJS.Signals) => (scene: Scene, leader: Member) => {
  leader.signal(signal);
  return scene.newLeader();
};

async function restartInTurn(scene: Scene): Promise<void> {
  const { ensemble } = scene;
  const leader = await ensemble.leader();
  for (const member of [...(await ensemble.followers()), leader]) {
    scene.blame(member);
    await member.restart('SIGTERM');
    await ensemble.waitServing();
  }
}

export const FAULTS: readonly Fault[] = [
  {
    name: 'crash',
    title: 'Leader killed',
    goal: 5,
    pictureMs: 1500,
    target: 'leader',
    strike: signalLeader('SIGKILL'),
  },
  {
    name: 'stop',
    title: 'Leader stopped with SIGTERM',
    goal: 10,
    pictureMs: 1500,
    target: 'leader',
    strike: signalLeader('SIGTERM'),
  },
  {
    name: 'freeze',
    title: 'Leader frozen',
    goal: 8,
    pictureMs: 12_000,
    target: 'leader',
    strike: signalLeader('SIGSTOP'),
  },
  {
    name: 'follower',
    title: 'Follower killed',
    target: 'follower',
    strike: (_, follower) => follower.kill().then(() => sleep(FOLLOWER_WATCH_MS)),
  },
  { name: 'rolling', title: 'Rolling restart, leader last', target: 'all', strike: restartInTurn },
];
