import { inspect } from 'node:util';
import {
  claimSite,
  LocalMember,
  newSuperCredentials,
  placeMembers,
  SUPER_DIGEST_KEY,
  superDigestOf,
  TemporaryEnsemble,
} from '@rookery/local';
import { type EnsembleOptions, readOptions } from './options.js';
import { cleanEnvironment, expireSession, SERVER_COMMAND } from './programs.js';

/** Sessions may be as short as a second, so that a test need not wait long for one to time out. */
const TEST_SETTINGS = { tickTime: 500, maxSessionTimeout: 40_000 };

/** A member's id, from 1, or whichever member leads now. */
export type MemberName = number | 'leader';

/**
 * Real members for a test. `kill`, `restart`, `pause` and `resume` resolve with the member's id, once the members that
 * are up serve under a leader, or at once if they are too few to elect one.
 */
export interface Ensemble {
  /** Every member's address. Restarts do not change it. */
  readonly connectString: string;
  readonly members: readonly { readonly id: number; readonly address: string }[];
  /** The leader's id. It waits for an election, and rejects if too few members are up. */
  leader(): Promise<number>;
  /** Ends a member with SIGKILL. It stays down, and keeps its data. */
  kill(member: MemberName): Promise<number>;
  /** Starts a member on its data, after killing it if it runs. */
  restart(member: MemberName): Promise<number>;
  /** Freezes a member. Its connections stay open, and nothing answers on them. */
  pause(member: MemberName): Promise<number>;
  resume(id: number): Promise<number>;
  /** Ends a session and deletes its ephemeral nodes. Its client finds it expired as it reconnects. */
  expire(sessionId: bigint): Promise<void>;
  /** The end of every member's log. */
  logs(): string;
  /** Kills every member and removes their data. Calling it again does no harm. */
  stop(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** Runs members on free ports of 127.0.0.1, in a temporary folder. Neither they nor the folder outlive this process. */
export async function startEnsemble(options: EnsembleOptions = {}): Promise<Ensemble> {
  const { size, settings } = readOptions(options);
  const credentials = newSuperCredentials();
  const site = await claimSite(size, 'rookery');
  const members = placeMembers(site).map(
    (place) =>
      new LocalMember({
        ...place,
        command: SERVER_COMMAND,
        env: cleanEnvironment(),
        settings: { ...place.settings, ...TEST_SETTINGS, [SUPER_DIGEST_KEY]: superDigestOf(credentials), ...settings },
      }),
  );
  const processes = new TemporaryEnsemble(site, members);
  await processes.startOrStop();
  return new RunningEnsemble(processes, credentials);
}

class RunningEnsemble implements Ensemble {
  readonly connectString: string;
  readonly members: Ensemble['members'];
  readonly #processes: TemporaryEnsemble;
  readonly #superCredentials: string;
  #stopped: Promise<void> | undefined;

  constructor(processes: TemporaryEnsemble, superCredentials: string) {
    this.#processes = processes;
    this.#superCredentials = superCredentials;
    this.connectString = processes.connectString;
    this.members = processes.members.map(({ id, address }) => ({ id, address }));
  }

  async leader(): Promise<number> {
    return (await this.#find('leader')).id;
  }

  kill(name: MemberName): Promise<number> {
    return this.#change(name, (member) => member.kill());
  }

  restart(name: MemberName): Promise<number> {
    return this.#change(name, async (member) => {
      await member.kill();
      // A stop, or another restart, may have come while the member died.
      this.#requireNotStopped();
      if (!member.running) member.start({ keepsFiles: true });
    });
  }

  pause(name: MemberName): Promise<number> {
    return this.#change(name, (member) => signalRunning(member, 'SIGSTOP'));
  }

  resume(id: number): Promise<number> {
    return this.#change(id, (member) => signalRunning(member, 'SIGCONT'));
  }

  async expire(sessionId: bigint): Promise<void> {
    if (typeof sessionId !== 'bigint') {
      throw new TypeError('the session id must be a bigint, such as zk.session.id');
    }
    const { address } = await this.#find('leader');
    await expireSession(address, this.#superCredentials, BigInt.asIntN(64, sessionId));
  }

  logs(): string {
    this.#requireNotStopped();
    return this.#processes.logs();
  }

  stop(): Promise<void> {
    return (this.#stopped ??= this.#processes.stop());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  async #change(name: MemberName, act: (member: LocalMember) => unknown): Promise<number> {
    const member = await this.#find(name);
    await act(member);
    await this.#processes.waitSettled();
    return member.id;
  }

  async #find(name: MemberName): Promise<LocalMember> {
    this.#requireNotStopped();
    if (typeof name === 'number') return this.#processes.member(name);
    if (name !== 'leader') throw new TypeError(`name a member by its id or as 'leader', not ${inspect(name)}`);
    const leader = await this.#processes.waitSettled();
    this.#requireNotStopped();
    if (leader === undefined) throw new Error('no member leads, since too few are up');
    return leader;
  }

  #requireNotStopped(): void {
    if (this.#stopped) throw new Error('the ensemble has been stopped');
  }
}

function signalRunning(member: LocalMember, signal: NodeJS.Signals): void {
  if (!member.running) throw new Error(`member ${member.id} is down; restart it first`);
  member.signal(signal);
}
