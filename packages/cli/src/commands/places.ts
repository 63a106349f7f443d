// Where a subtree lies: on the ensemble of `--server`, or on a second one that is named in front of the path.
import type { Client, ConnectOptions } from '@rookery/client';
import { isWithin, pathProblem } from '@rookery/protocol';
import type { Argv } from 'yargs';
import type { Scope } from '../actions.js';
import { codeOf, UsageError } from '../failure.js';
import { contentsOf, rebase, type Source } from '../subtree/contents.js';
import { flag, type Invocation, text } from './common.js';
import { remoteSecurityOptions, type SecurityArguments } from './security.js';

const SERVERS_OWN = '/zookeeper';

const REMOTE_OPTIONS = {
  'remote-auth': { ...text('Credentials for it'), defaultDescription: '$ROOKERY_REMOTE_AUTH' },
  'remote-tls': { ...flag('Connect to it over TLS'), defaultDescription: 'as for --server' },
  'remote-tls-ca': { ...text('The authorities to trust'), defaultDescription: 'as for --server' },
  'remote-tls-cert': text('The certificate to show it'),
  'remote-tls-key': text('Its private key, if that is in another file'),
} as const;

export const withRemoteOptions = <T>(yargs: Argv<T>) =>
  yargs.options(REMOTE_OPTIONS).group(Object.keys(REMOTE_OPTIONS), 'An ensemble named as host:port/path:');

export class Place {
  readonly path: string;
  readonly #invocation: Invocation;
  readonly #hosts: string;
  readonly #chroot: string;
  readonly #security: ConnectOptions;

  /** A path on the ensemble of `--server`. */
  static async local(invocation: Invocation, path: string): Promise<Place> {
    const { formatAddress, parseConnectString } = await import('@rookery/client');
    const { hosts, chroot } = parseConnectString(invocation.server);
    return new Place(invocation, hosts.map(formatAddress).join(), chroot, path, {});
  }

  /** Reads words that are each `/path` or `host:port,host:port/path`. */
  static async named<const Words extends readonly string[]>(
    invocation: Invocation,
    args: SecurityArguments<'remote-'>,
    words: Words,
  ): Promise<{ [I in keyof Words]: Place }> {
    const remotes = new Set<string>();
    const places = words.map((word) => {
      if (word.startsWith('/')) return Place.local(invocation, word);
      // The port is required, so that a path which lacks its first slash is not taken for a host.
      const [, hosts, path] = /^([^/]+:\d+)(\/.*)$/s.exec(word) ?? [];
      if (hosts === undefined || path === undefined)
        throw new UsageError(`${word} is neither /path nor host:port/path`);
      if (remotes.add(hosts).size > 1) throw new UsageError('name one of the two ensembles with --server');
      return Promise.resolve(new Place(invocation, hosts, '/', path, remoteSecurityOptions(args, invocation.tls)));
    });
    return (await Promise.all(places)) as { [I in keyof Words]: Place };
  }

  private constructor(invocation: Invocation, hosts: string, chroot: string, path: string, security: ConnectOptions) {
    const problem = pathProblem(path);
    if (problem !== undefined) throw new UsageError(`the path ${JSON.stringify(path)} is not valid: ${problem}`);
    this.path = path;
    this.#invocation = invocation;
    this.#hosts = hosts;
    this.#chroot = chroot;
    this.#security = security;
  }

  /** The server's own subtree is read or written only if it is named. */
  get except(): string | undefined {
    return this.#serverPath === '/' ? SERVERS_OWN : undefined;
  }

  get #serverPath(): string {
    return rebase(this.path, '/', this.#chroot);
  }

  /** Nothing here depends on the session, so it may expire while a slow reader holds this process up. */
  connect(chroot = this.#chroot): Promise<Scope> {
    return this.#invocation.connect({ ...this.#security, reconnectAfterExpiration: true }, this.#hosts + chroot);
  }

  async read(withAcl: boolean): Promise<Source> {
    const { zk } = await this.connect();
    return { root: this.path, batches: contentsOf(zk, this.path, { withAcl, except: this.except }) };
  }

  /** Whether writing at `target` would change what is being read here. */
  async overlaps(target: Place): Promise<boolean> {
    const [from, to] = [this.#serverPath, target.#serverPath];
    if (!isWithin(from, to) && !isWithin(to, from)) return false;
    if (this.#hosts === target.#hosts) return true;
    // One ensemble can have many names. Copying a node onto itself changes nothing, and is how a restored copy of an
    // ensemble looks too, so only nested paths are checked further.
    if (from === to) return false;
    const birth = async ({ zk }: { zk: Client }) => {
      const stat = await zk.exists(from);
      // Every ensemble's root has the same birth.
      return stat && `${stat.czxid} ${stat.ctime} ${from === '/' ? stat.pzxid : ''}`;
    };
    const [here, there] = await Promise.all([this.connect('/'), target.connect('/')]);
    const isUnknown = (error: unknown) => codeOf(error) === 'NO_AUTH' || Promise.reject(error);
    const [ours, theirs] = await Promise.all([birth(here), birth(there).catch(isUnknown)]);
    return ours !== undefined && (theirs === true || theirs === ours);
  }
}
