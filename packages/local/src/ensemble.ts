import { join } from 'node:path';
import type { LocalMember, MemberPlan, Settings } from './member.js';
import { claimPortRange, HOST, type PortRange } from './ports.js';
import { tempFolder, type TempFolder } from './processes.js';
import { settlement, soleLeader } from './roles.js';
import { until } from './until.js';

/** A member's client port, and the two of its server.N line. */
const PORTS_PER_MEMBER = 3;
const LOG_TAIL_CHARS = 3000;

/** What every local member's zoo.cfg starts from. */
export const LOCAL_SETTINGS: Settings = {
  tickTime: 2000,
  initLimit: 10,
  syncLimit: 5,
  maxClientCnxns: 0,
  '4lw.commands.whitelist': '*',
  extendedTypesEnabled: true,
};

/** Where an ensemble runs: its ports and its folder. */
export interface Site {
  readonly size: number;
  readonly ports: PortRange;
  readonly folder: TempFolder;
}

export async function claimSite(size: number, folderPrefix: string, parentFolder?: string): Promise<Site> {
  const ports = await claimPortRange(PORTS_PER_MEMBER * size);
  try {
    return { size, ports, folder: tempFolder(folderPrefix, parentFolder) };
  } catch (error) {
    ports.release();
    throw error;
  }
}

/** A member's plan, but for what it runs. */
export type Place = Omit<MemberPlan, 'command' | 'env'>;

/** A single member is a standalone server. */
export function placeMembers({ size, ports, folder }: Site, hostOf: (id: number) => string = () => HOST): Place[] {
  const places = Array.from({ length: size }, (_, i) => ({
    id: i + 1,
    folder: join(folder.path, String(i + 1)),
    host: hostOf(i + 1),
    port: ports.first + i,
    peerPort: ports.first + size + i,
  }));
  const servers = places.map(({ id, host, peerPort }) => [`server.${id}`, `${host}:${peerPort}:${peerPort + size}`]);
  const settings = { ...LOCAL_SETTINGS, 'admin.enableServer': false, ...(size > 1 ? Object.fromEntries(servers) : {}) };
  return places.map((place) => ({ ...place, settings }));
}

/** Real server processes. Neither they nor their folder outlive this process. */
export class TemporaryEnsemble<M extends LocalMember = LocalMember> {
  readonly members: readonly M[];
  readonly #site: Site;

  constructor(site: Site, members: readonly M[]) {
    this.#site = site;
    this.members = members;
  }

  get folder(): string {
    return this.#site.folder.path;
  }

  get connectString(): string {
    return this.members.map((member) => member.address).join(',');
  }

  /** By id, from 1. */
  member(id: number): M {
    const member = this.members.find((member) => member.id === id);
    if (!member) throw new RangeError(`there is no member ${id}; their ids go from 1 to ${this.members.length}`);
    return member;
  }

  /** Starts the members that are down, and waits until all serve. */
  async startAll(): Promise<void> {
    for (const member of this.members) if (!member.running) member.start();
    await this.waitServing();
  }

  /** Like `startAll`, but a failure leaves nothing behind. */
  async startOrStop(): Promise<void> {
    try {
      await this.startAll();
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  async killAll(signal?: NodeJS.Signals): Promise<void> {
    await Promise.all(this.members.map((member) => member.kill(signal)));
  }

  /** Waits until each member that is meant to serve does, under one leader, and returns that leader. */
  waitServing(timeoutMs?: number): Promise<M> {
    return this.#waitFor(soleLeader, timeoutMs);
  }

  /** Like `waitServing`, but it returns undefined if the members are too few to elect a leader. */
  async waitSettled(): Promise<M | undefined> {
    return (await this.#waitFor((up) => settlement(up, this.members.length))).leader;
  }

  /** The end of every member's log, for a failure message. */
  logs(): string {
    return this.members.map((member) => `--- member ${member.id}\n${member.log().slice(-LOG_TAIL_CHARS)}`).join('\n');
  }

  /** Kills every member, removes the folder and gives up the ports. */
  async stop(): Promise<void> {
    await this.killAll();
    this.#site.folder.remove();
    this.#site.ports.release();
  }

  #waitFor<T>(probe: (up: readonly M[]) => Promise<T | undefined>, timeoutMs?: number): Promise<T> {
    const probeLiving = async () => {
      const up = this.members.filter((member) => member.meantToServe);
      const dead = up.find((member) => !member.running);
      if (dead) throw new Error(`member ${dead.id} ended by itself (${await dead.exited})`);
      return probe(up);
    };
    return until<T>('the members to serve', probeLiving, timeoutMs).catch((error: Error) => {
      throw new Error(`${error.message}\n${this.logs()}`);
    });
  }
}
