import { claimSite, placeMembers, type Settings, type Site, TemporaryEnsemble } from '@rookery/local';
import { serverCommand, type ServerKind } from './launchers.js';
import { Member } from './member.js';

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

/** Rookery's or Apache's server processes. Neither they nor their folder outlive this process. */
export class Ensemble extends TemporaryEnsemble<Member> {
  kind: ServerKind;

  /** Resolves once every member serves. */
  static async start(options: EnsembleOptions = {}): Promise<Ensemble> {
    const ensemble = await Ensemble.create(options);
    await ensemble.startOrStop();
    return ensemble;
  }

  /** Lays out the folders and starts nothing. */
  static async create(options: EnsembleOptions = {}): Promise<Ensemble> {
    const { kind = 'rookery', size = 3, parentFolder } = options;
    return new Ensemble(kind, await claimSite(size, kind, parentFolder), options);
  }

  private constructor(kind: ServerKind, site: Site, { settings, jvmFlags = [], wrapper, host, env }: EnsembleOptions) {
    const members = placeMembers(site, host).map(
      (place) =>
        new Member({
          ...place,
          command: [...(wrapper?.(place.id) ?? []), ...serverCommand(kind, jvmFlags)],
          env: { ...process.env, JVMFLAGS: undefined, SERVER_JVMFLAGS: jvmFlags.join(' '), ...env },
          settings: { ...place.settings, ...(typeof settings === 'function' ? settings(place.id) : settings) },
        }),
    );
    super(site, members);
    this.kind = kind;
  }

  get ports(): number[] {
    return this.members.map((member) => member.port);
  }

  get pids(): number[] {
    return this.members.flatMap((member) => member.pid ?? []);
  }

  /** From their next start the members run another server, with no wrapper, on the same zoo.cfg and folders. */
  switchTo(kind: ServerKind, jvmFlags: readonly string[] = []): void {
    this.kind = kind;
    for (const member of this.members) member.useCommand(serverCommand(kind, jvmFlags));
  }

  leader(): Promise<Member> {
    return this.waitServing();
  }

  async followers(): Promise<Member[]> {
    const leader = await this.leader();
    return this.members.filter((member) => member !== leader && member.meantToServe);
  }
}
