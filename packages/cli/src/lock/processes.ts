import { readdirSync, readFileSync } from 'node:fs';

export function signalGroup(group: number, name: NodeJS.Signals): void {
  try {
    process.kill(-group, name);
  } catch {
    // Every process of the group has already ended.
  }
}

/** Programs such as `timeout` leave their parent's process group, but stay in its session. Only Linux shows them. */
export function signalSession(leader: number, name: NodeJS.Signals): void {
  signalGroup(leader, name);
  for (const group of groupsOf(leader)) if (group !== leader) signalGroup(group, name);
}

function groupsOf(session: number): Set<number> {
  const groups = new Set<number>();
  for (const pid of unlessGone(() => readdirSync('/proc')) ?? []) {
    const stat = /^\d+$/.test(pid) ? unlessGone(() => readFileSync(`/proc/${pid}/stat`, 'latin1')) : undefined;
    // After the program's name come its state, parent, group and session.
    const [, , group, itsSession] = stat?.slice(stat.lastIndexOf(')') + 2).split(' ') ?? [];
    if (Number(itsSession) === session) groups.add(Number(group));
  }
  return groups;
}

function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
