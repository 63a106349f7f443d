import { isPortFree, LocalMember, type MemberPlan } from '@rookery/local';

const STOP_GRACE_MS = 5000;

export interface MemberStatus {
  readonly id: number;
  readonly address: string;
  readonly statusPage: string;
  readonly pid: number | null;
  /** A serving member's mode, `waiting` for one that runs but does not serve, or `down`. */
  readonly role: string;
}

/** A member on ports that the user chose, with a status page. */
export class ClusterMember extends LocalMember {
  readonly #adminPort: number;

  constructor(plan: MemberPlan, adminPort: number) {
    super(plan);
    this.#adminPort = adminPort;
  }

  async checkPortsFree(): Promise<void> {
    await checkPortFree(this.port, '--port');
    await checkPortFree(this.peerPort, '--peer-port');
    await checkPortFree(this.#adminPort, '--peer-port');
  }

  async end(signal: 'SIGTERM' | 'SIGKILL'): Promise<void> {
    const lastResort = setTimeout(() => this.signal('SIGKILL'), STOP_GRACE_MS);
    await this.kill(signal);
    clearTimeout(lastResort);
  }

  async status(): Promise<MemberStatus> {
    const mode = this.running ? await this.mode() : undefined;
    return {
      id: this.id,
      address: this.address,
      statusPage: `http://${this.host}:${this.#adminPort}/`,
      pid: this.pid ?? null,
      role: this.running ? (mode ?? 'waiting') : 'down',
    };
  }
}

async function checkPortFree(port: number, option: string): Promise<void> {
  if (await isPortFree(port)) return;
  throw new Error(`port ${port} is taken; stop the program that listens on it, or move the cluster with ${option}`);
}
