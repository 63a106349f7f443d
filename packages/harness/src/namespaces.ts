import { type ChildProcess, execFileSync, spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { spawnTethered } from '@rookery/local';

const run = ([command, ...words]: readonly string[], input?: string): string =>
  execFileSync(command!, words, { input, encoding: 'utf8', stdio: 'pipe' });

/** Whether this user can make namespaces, and has the programs that go with them. It takes Linux and root. */
export const canMakeNamespaces = (): boolean =>
  spawnSync('unshare', ['--net', '--mount', 'sh', '-c', 'ip link set lo up && nft list ruleset']).status === 0;

/** Network and mount namespaces. They have no name and last as long as a tethered process, so nothing is left behind. */
export class Namespace {
  readonly #holder: ChildProcess;

  static async create(): Promise<Namespace> {
    const holder = spawnTethered('unshare', ['--net', '--mount', 'sh', '-c', 'echo; exec sleep infinity'], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    for await (const _ of holder.stdout!) return new Namespace(holder);
    throw new Error('cannot make a namespace: it takes Linux and root');
  }

  private constructor(holder: ChildProcess) {
    this.#holder = holder;
    this.ip('link set lo up');
  }

  get pid(): number {
    return this.#holder.pid!;
  }

  /** A prefix that makes a command run inside this namespace. */
  get wrapper(): string[] {
    return ['nsenter', `--target=${this.pid}`, '--net', '--mount', '--'];
  }

  run(command: readonly string[], input?: string): string {
    return run([...this.wrapper, ...command], input);
  }

  ip(...commands: string[]): void {
    this.run(['ip', '-batch', '-'], commands.join('\n'));
  }

  /** Puts a tmpfs at `path`, for this namespace only. Returns the path by which this process reaches it. */
  mountTmpfs(path: string, bytes: number): string {
    mkdirSync(path, { recursive: true });
    this.run(['mount', '-t', 'tmpfs', '-o', `size=${bytes}`, 'tmpfs', path]);
    return `/proc/${this.pid}/root${path}`;
  }

  /** The kernel removes its links and mounts once the processes started in it have ended too. */
  async remove(): Promise<void> {
    if (this.#holder.kill('SIGKILL')) await once(this.#holder, 'exit');
  }
}

/** A /24 of the range kept for testing networks, which this machine does not route yet. */
function freeSubnet(): string {
  const first = randomInt(256);
  for (let i = 0; i < 256; i++) {
    const prefix = `198.18.${(first + i) % 256}`;
    const routes = (selector: string): string => run(['ip', '-4', 'route', 'show', selector, `${prefix}.0/24`]);
    if (routes('root') === '' && !/^(?!default)./m.test(routes('match'))) return prefix;
  }
  throw new Error('all of 198.18.0.0/16 is in use');
}

/** Hosts, numbered from 1, each in its own namespace on one private subnet. This process always reaches them all. */
export class Network {
  readonly #prefix = freeSubnet();
  readonly #hub: Namespace;
  readonly #hosts: readonly Namespace[];

  static async create(size: number): Promise<Network> {
    const [hub, ...hosts] = await Promise.all(Array.from({ length: size + 1 }, () => Namespace.create()));
    return new Network(hub!, hosts);
  }

  private constructor(hub: Namespace, hosts: readonly Namespace[]) {
    this.#hub = hub;
    this.#hosts = hosts;
    const plug = (port: string, name: string, pid: number): void =>
      hub.ip(`link add name ${port} type veth peer name ${name} netns ${pid}`, `link set dev ${port} master hub up`);
    const configure = (name: string, id: number): string[] => [
      `address add ${this.address(id)}/24 dev ${name}`,
      `link set dev ${name} up`,
    ];
    hub.ip('link add name hub type bridge', 'link set dev hub up');
    for (const [index, host] of hosts.entries()) {
      plug(`port${index}`, 'eth0', host.pid);
      host.ip(...configure('eth0', index + 1));
    }
    plug('outside', `rookery${hub.pid}`, process.pid);
    run(['ip', '-batch', '-'], configure(`rookery${hub.pid}`, 254).join('\n'));
  }

  address(id: number): string {
    return `${this.#prefix}.${id}`;
  }

  host(id: number): Namespace {
    const host = this.#hosts[id - 1];
    if (!host) throw new RangeError(`there is no host ${id}`);
    return host;
  }

  /** Silently drops the packets that `from` sends to `to`. The other direction is untouched. */
  block(from: number, to: number): void {
    const chain = 'chain input { type filter hook input priority 0;';
    this.host(to).run(['nft', '-f', '-'], `table ip cut { ${chain} ip saddr ${this.address(from)} drop; }; }`);
  }

  /** Cuts every link between the two groups, both ways. */
  partition(ones: readonly number[], others: readonly number[]): void {
    for (const one of ones) {
      for (const other of others) {
        this.block(one, other);
        this.block(other, one);
      }
    }
  }

  heal(): void {
    for (const host of this.#hosts) host.run(['nft', 'flush', 'ruleset']);
  }

  async remove(): Promise<void> {
    await Promise.all([this.#hub, ...this.#hosts].map((namespace) => namespace.remove()));
  }
}
