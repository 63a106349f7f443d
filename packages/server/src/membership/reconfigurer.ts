import type { Membership } from '@rookery/consensus';
import { describeMembership, type Logger, type Replica } from '@rookery/replica';
import { clientAddressOf } from '../config/members.js';
import type { ListenAddress, ServerConfig } from '../config/server-config.js';
import type { Listeners } from '../listeners.js';
import { configuredMembership, localLines } from '../peers/directory.js';
import { mayUsePeerHost, opensPeerPort } from '../security/peer-policy.js';
import type { ConfigFiles } from './config-files.js';

export interface ReconfigurerParts {
  readonly config: ServerConfig;
  readonly replica: Pick<Replica, 'consensus' | 'isRemoved'>;
  readonly files: ConfigFiles | undefined;
  readonly peerPorts: Listeners;
  readonly clientPorts: Listeners;
  readonly logger: Logger;
}

/** Makes the stored membership take effect on this host: in the ports that the member binds, and in its files. */
export class Reconfigurer {
  readonly #parts: ReconfigurerParts;
  #config: ServerConfig;
  /** The version and ids that the files hold, or would if they could be written. */
  #written: string;

  constructor(parts: ReconfigurerParts) {
    this.#parts = parts;
    this.#config = parts.config;
    this.#written = labelOf(parts.config.membersVersion, parts.config.members);
  }

  /** The configuration, with the members and the client address that are in force. */
  get config(): ServerConfig {
    return this.#config;
  }

  /** The files may be older than the data: they could not be written, or a start script has written them anew. */
  async start(): Promise<void> {
    const { config, replica, peerPorts, clientPorts, logger } = this.#parts;
    const { membership, appliedMembership } = replica.consensus.log;
    const newerOf = (stored: Membership): ServerConfig =>
      stored.version >= config.membersVersion ? this.#configUnder(stored) : config;
    this.#config = newerOf(appliedMembership);
    if (membership.version === 0 && config.membersVersion === 0) {
      await clientPorts.open(plainAddressesOf(config));
      await peerPorts.open(peerAddressesOf(config));
    } else {
      await clientPorts.openWhenFree(plainAddressesOf(this.#config), plainAddressesOf(config));
      await peerPorts.openWhenFree(peerAddressesOf(newerOf(membership)), peerAddressesOf(config));
    }
    if (appliedMembership.version > config.membersVersion) this.#writeFiles(appliedMembership);

    const linesOf = (each: Membership): string[] => describeMembership(each).split('\n').slice(0, -1);
    if (linesOf(membership).join() !== linesOf(configuredMembership(config)).join()) {
      logger.warn({ members: linesOf(membership) }, "going by the stored list of members, not the configuration's");
    }
  }

  /** The others call the address in the newest membership that they have, so the peer port moves before the commit. */
  follow(): void {
    const { replica, peerPorts, clientPorts } = this.#parts;
    const { membership, appliedMembership } = replica.consensus.log;
    this.#config = this.#configUnder(appliedMembership);
    peerPorts.moveTo(peerAddressesOf(this.#configUnder(membership)), this.#neighboursPorts(membership));
    clientPorts.moveTo(plainAddressesOf(this.#config), this.#neighboursPorts(appliedMembership));
    if (appliedMembership.version > 0) this.#writeFiles(appliedMembership);
  }

  /** Those of the other members on this host. */
  #neighboursPorts(membership: Membership): number[] {
    const { config } = this.#parts;
    const lines = membership.version === 0 ? [] : localLines(config, membership.members);
    const hosts = lines.find(({ id }) => id === config.myId)?.peerAddresses.map(({ host }) => host) ?? [];
    return lines
      .filter(({ id, peerAddresses }) => id !== config.myId && peerAddresses.some(({ host }) => hosts.includes(host)))
      .flatMap(({ peerAddresses, clientAddress }) => [...peerAddresses, ...(clientAddress ? [clientAddress] : [])])
      .map(({ port }) => port);
  }

  /** A member that is not listed, because it has yet to join or has left, stays where it is. */
  #configUnder(membership: Membership): ServerConfig {
    const { config } = this.#parts;
    const members = localLines(config, membership.members);
    const own = members.find(({ id }) => id === config.myId);
    if (membership.version === 0 || own === undefined) return membership.version === 0 ? config : this.#config;
    const [present] = plainAddressesOf(this.#config);
    const unlisted = own.clientAddress === undefined ? present : { host: config.clientHost };
    return { ...config, members, clientAddress: clientAddressOf(own, unlisted ?? {}, config.security.secureAddress)! };
  }

  #writeFiles(membership: Membership): void {
    const { config, replica, files, logger } = this.#parts;
    // Until the change is complete the outgoing members are needed too, and must be able to start.
    const specs = [...membership.outgoing.filter(({ id }) => !membership.has(id)), ...membership.members];
    const isJoiner = !specs.some(({ id }) => id === config.myId) && !replica.isRemoved;
    const lines = localLines(config, specs).sort((one, other) => one.id - other.id);
    const label = labelOf(membership.version, lines);
    if (isJoiner || label === this.#written) return;
    this.#written = label;
    try {
      files?.write(membership.version, lines, plainAddressesOf(this.#config)[0]);
    } catch (error) {
      const fields = { file: config.file, reason: (error as Error).message };
      logger.warn(fields, 'cannot write the new members into the configuration: update it by hand');
    }
  }
}

const labelOf = (version: number, members: readonly { id: number }[]): string =>
  [version, ...members.map(({ id }) => id)].join();

const plainAddressesOf = ({ clientAddress, security }: ServerConfig): ListenAddress[] =>
  clientAddress === security.secureAddress ? [] : [clientAddress];

function peerAddressesOf(config: ServerConfig): ListenAddress[] {
  const { members, myId, quorumListenOnAllIps, security } = config;
  const own = opensPeerPort(config) ? (members.find(({ id }) => id === myId)?.peerAddresses ?? []) : [];
  return own
    .map(({ host, port }) => ({ host: quorumListenOnAllIps ? '::' : host, port }))
    .filter(({ host }) => mayUsePeerHost(security, host));
}
