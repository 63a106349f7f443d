import type { LocalMember } from './member.js';

export const leads = (mode: string | undefined): boolean => mode === 'leader' || mode === 'standalone';

/** The leader, if all of these members serve and only one of them leads. */
export async function soleLeader<M extends LocalMember>(members: readonly M[]): Promise<M | undefined> {
  const modes = await Promise.all(members.map((member) => member.mode()));
  const leaders = members.filter((_, i) => leads(modes[i]));
  return modes.every(Boolean) && leaders.length === 1 ? leaders[0] : undefined;
}

/** The members that are up have settled once they all serve under a leader, or if they are too few to elect one. */
export async function settlement<M extends LocalMember>(
  up: readonly M[],
  size: number,
): Promise<{ leader: M | undefined } | undefined> {
  if (up.length <= size / 2) return { leader: undefined };
  const leader = await soleLeader(up);
  return leader && { leader };
}
