import { chownSync, existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Program } from '../support/program.js';
import { REPOSITORY } from './manifests.js';

const NAMESPACE = 'apps';
/** Where the Dockerfile puts what, taken from this checkout and this machine. */
const IMAGE = [
  ...['package.json', 'bin', 'dist', 'node_modules'].map((name) => [join(REPOSITORY, name), `/opt/rookery/${name}`]),
  [join(REPOSITORY, 'deploy/docker/entrypoint.sh'), '/opt/rookery/entrypoint.sh'],
  [process.execPath, '/opt/node/bin/node'],
  [join(dirname(process.execPath), '../lib'), '/opt/node/lib'],
  ...['/usr', '/bin', '/lib', '/lib64', '/dev/null', '/dev/urandom', '/proc'].map((path) => [path, path]),
].filter(([from]) => existsSync(from));

/** A pod of the StatefulSet, as a kubelet would run it: its own network, a read-only root, its volumes and its user. */
export class Pod {
  readonly name;
  readonly hostName;
  readonly #spec;
  readonly #folder;
  readonly #shared;
  address;
  program;

  /** `shared` holds the cluster's `hosts` file and the `secret` folder. */
  constructor(statefulSet, ordinal, shared) {
    this.name = `${statefulSet.metadata.name}-${ordinal}`;
    this.hostName = `${this.name}.${statefulSet.spec.serviceName}.${NAMESPACE}.svc`;
    this.#spec = statefulSet.spec.template.spec;
    this.#shared = shared;
    this.#folder = join(shared, this.name);
  }

  get #container() {
    return this.#spec.containers[0];
  }

  start(namespace, address) {
    const { runAsUser, runAsGroup } = this.#spec.securityContext;
    const root = join(this.#folder, 'root');
    const links = join(this.#folder, 'links');
    rmSync(links, { recursive: true, force: true });
    for (const folder of [root, links]) mkdirSync(folder, { recursive: true });
    symlinkSync('/opt/rookery/bin/rookery.js', join(links, 'rookery'));
    const volumes = this.#container.volumeMounts.map(({ name, mountPath, readOnly }) => {
      const from = join(name === 'secret' ? this.#shared : this.#folder, name);
      mkdirSync(from, { recursive: true });
      chownSync(from, runAsUser, runAsGroup);
      return [from, mountPath, readOnly ? 'ro' : 'rw'];
    });
    const mounts = [...IMAGE, [links, '/opt/links'], [join(this.#shared, 'hosts'), '/etc/hosts'], ...volumes];
    const script = join(this.#folder, 'start.sh');
    writeFileSync(
      script,
      `set -e; root=$1; shift; mount -t tmpfs -o mode=755 tmpfs "$root"
      while [ "$1" != -- ]; do
        if [ -d "$1" ]; then mkdir -p "$root$2"; else mkdir -p "$(dirname "$root$2")"; touch "$root$2"; fi
        mount --rbind -o "$3" "$1" "$root$2"; shift 3
      done
      shift; echo 'hosts: files' >"$root/etc/nsswitch.conf"; mount -o remount,ro "$root"
      exec chroot --userspec=${runAsUser}:${runAsGroup} "$root" "$@"`,
    );
    const triples = mounts.flatMap(([from, to, mode = 'ro']) => [from, to, mode]);
    const jail = ['unshare', '--mount', 'sh', script, root, ...triples, '--'];
    const environment = ['env', '-i', 'PATH=/opt/links:/opt/node/bin:/usr/bin:/bin', ...this.#environment()];
    const [command, ...words] = [...namespace.wrapper, ...jail, ...environment, ...this.#container.command];
    this.address = address;
    this.program = new Program(command, words);
  }

  /** Deletes the pod, and returns its exit code. */
  stop(signal = 'SIGTERM') {
    this.program.child.kill(signal);
    return this.program.ended;
  }

  loseVolume() {
    rmSync(join(this.#folder, 'data'), { recursive: true });
  }

  port(name) {
    return this.#container.ports.find((port) => port.name === name).containerPort;
  }

  /** `kind` is readiness or liveness. */
  probe(kind) {
    const { path, port } = this.#container[`${kind}Probe`].httpGet;
    const signal = AbortSignal.timeout(5000);
    return fetch(`http://${this.address}:${this.port(port)}${path}`, { signal }).then(
      ({ ok }) => ok,
      () => false,
    );
  }

  #environment() {
    const fields = { 'metadata.name': this.name, 'metadata.namespace': NAMESPACE };
    const values = new Map<string, string>();
    for (const { name, value, valueFrom } of this.#container.env) {
      values.set(
        name,
        value?.replace(/\$\((\w+)\)/g, (_, other) => values.get(other)) ?? fields[valueFrom.fieldRef.fieldPath],
      );
    }
    return [...values].map(([name, value]) => `${name}=${value}`);
  }
}
