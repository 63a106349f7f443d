import { join } from 'node:path';
import { serverCommand, type ServerKind } from './launchers.js';
import { Member, type Settings } from './member.js';
import { claimPorts, HOST } from './ports.js';
import { tempFolder, type TempFolder } from './processes.js';
import { until } from './until.js';

const DEFAULT_SETTINGS: Settings = {
  tickTime: 2000,
  initLimit: 10,
  syncLimit: 5,
  maxClientCnxns: 0,
  'admin.enableServer': false,
  '4lw.commands.whitelist': '*',
  extendedTypesEnabled: true,
};
const LOG_TAIL_CHARS = 3000;

export interface EnsembleOptions {
  /** Rookery by default. */
  readonly kind?: ServerKind;
  /** 3 by default. 1 is a standalone server. */
  readonly size?: number;
  /** More lines of zoo.cfg, for all members or by id. */
  readonly settings?: Settings | ((id: number) => Settings);
  readonly env?: NodeJS.ProcessEnv;
  /** Apache gets them on its command line, Rookery in SERVER_JVMFLAGS. */
  readonly jvmFlags?: readonly string[];
  /** Words to put before a member's command. They must `exec` it, as `taskset` and `ip netns exec` do. */
  readonly wrapper?: (id: number) => readonly string[];
  /** A member's address, if its wrapper puts it on a `Network`. Loopback by default. */
  readonly host?: (id: number) => string;
  /** Where the temporary folder is made. */
  readonly parentFolder?: string;
}

/** Real server processes. Neither they nor their folder outlive this process. */
export class Ensemble {
  kind: ServerKind;
  readonly members: readonly Member[];
  readonly #folder: TempFolder;

  /** Resolves once every member serves. */
  static async start(options: EnsembleOptions = {}): Promise<Ensemble> {
    const ensemble = await Ensemble.create(options);
    try {
      await ensemble.startAll();
      return ensemble;
    } catch (error) {
      await ensemble.stop();
      throw error;
    }
  }

  /** Lays out the folders and starts nothing. */
  static async create(options: EnsembleOptions = {}): Promise<Ensemble> {
    const size = options.size ?? 3;
    return new Ensemble(options, size, await claimPorts(3 * size));
  }

  private constructor(options: EnsembleOptions, size: number, firstPort: number) {
    const { kind = 'rookery', settings, jvmFlags = [] } = options;
    this.kind = kind;
    this.#folder = tempFolder(kind, options.parentFolder);
    const places = Array.from({ length: size }, (_, i) => ({
      id: i + 1,
      host: options.host?.(i + 1) ?? HOST,
      port: firstPort + i,
      peerPort: firstPort + size + i,
    }));
    const servers = places.map(({ id, host, peerPort }) => [`server.${id}`, `${host}:${peerPort}:${peerPort + size}`]);
    this.members = places.map(
      (place) =>
        new Member({
          ...place,
          folder: join(this.folder, String(place.id)),
          command: [...(options.wrapper?.(place.id) ?? []), ...serverCommand(kind, jvmFlags)],
          env: { ...process.env, JVMFLAGS: undefined, SERVER_JVMFLAGS: jvmFlags.join(' '), ...options.env },
          settings: {
            ...DEFAULT_SETTINGS,
            ...(size > 1 ? Object.fromEntries(servers) : {}),
            ...(typeof settings === 'function' ? settings(place.id) : settings),
          },
        }),
    );
  }

  get folder(): string {
    return this.#folder.path;
  }

  get connectString(): string {
    return this.members.map((member) => member.address).join(',');
  }

  get ports(): number[] {
    return this.members.map((member) => member.port);
  }

  get pids(): number[] {
    return this.members.flatMap((member) => member.pid ?? []);
  }

  /** By id, from 1. */
  member(id: number): Member {
    const member = this.members[id - 1];
    if (!member) throw new RangeError(`there is no member ${id}`);
    return member;
  }

  /** From their next start the members run another server, with no wrapper, on the same zoo.cfg and folders. */
  switchTo(kind: ServerKind, jvmFlags: readonly string[] = []): void {
    this.kind = kind;
    for (const member of this.members) member.useCommand(serverCommand(kind, jvmFlags));
  }

  /** Starts the members that are down, and waits until all serve. */
  async startAll(): Promise<void> {
    for (const member of this.members) if (!member.running) member.start();
    await this.waitServing();
  }

  async killAll(signal?: NodeJS.Signals): Promise<void> {
    await Promise.all(this.members.map((member) => member.kill(signal)));
  }

  /** Waits until each member that is meant to serve does, under one leader, and returns that leader. */
  async waitServing(timeoutMs?: number): Promise<Member> {
    const findLeader = async () => {
      const members = this.members.filter((member) => member.meantToServe);
      const dead = members.find((member) => !member.running);
      if (dead) throw new Error(`member ${dead.id} ended by itself (${await dead.exited})`);
      const modes = await Promise.all(members.map((member) => member.mode()));
      const leaders = members.filter((_, i) => modes[i] === 'leader' || modes[i] === 'standalone');
      return modes.every(Boolean) && leaders.length === 1 && leaders[0];
    };
    return until(`${this.kind} to serve`, findLeader, timeoutMs).catch((error: Error) => {
      throw new Error(`${error.message}\n${this.logs()}`);
    });
  }

  leader(): Promise<Member> {
    return this.waitServing();
  }

  async followers(): Promise<Member[]> {
    const leader = await this.leader();
    return this.members.filter((member) => member !== leader && member.meantToServe);
  }

  /** The end of every member's log, for a failure message. */
  logs(): string {
    return this.members.map((member) => `--- member ${member.id}\n${member.log().slice(-LOG_TAIL_CHARS)}`).join('\n');
  }

  /** Kills every member and removes the folder. */
  async stop(): Promise<void> {
    await this.killAll();
    this.#folder.remove();
  }
}
