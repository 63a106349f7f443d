import type { Leadership, MemberSpec, Membership } from '@rookery/consensus';
import { ANY_VERSION, Code, formatConfigText, formatListedServer, Perm, type Reader } from '@rookery/protocol';
import { type Caller, CONFIG_PATH, type Draft, valueOf, writeStat } from '@rookery/state';
import type { ReplicaOptions } from '../host.js';

/** The content of /zookeeper/config, in ZooKeeper's format. A standalone server has none. */
export function describeMembership({ members, version }: Membership): string {
  if (members.every(({ address }) => address === '')) return '';
  return formatConfigText(members, version);
}

const itemsOf = (list: string): string[] =>
  list
    .split(/[,\n]/)
    .map((item) => item.trim())
    .filter(Boolean);

function proposedMembers(request: Reader, current: Membership, options: ReplicaOptions): MemberSpec[] | undefined {
  const [joining, leaving, replacing] = [
    itemsOf(request.string()),
    itemsOf(request.string()),
    itemsOf(request.string()),
  ];
  if (!leaving.every((id) => /^\d+$/.test(id))) return undefined;
  const lines = replacing.length > 0 ? replacing.filter((line) => !line.startsWith('version=')) : joining;
  const named = options.parseMembers(lines);
  if (named === undefined || replacing.length > 0) return named;
  const gone = [...leaving.map(Number), ...named.map(({ id }) => id)];
  const kept = current.members.filter(({ id }) => !gone.includes(id));
  // The whole list is parsed again, since only that shows a new member with the address of an existing one.
  return options.parseMembers([...kept, ...named].map(formatListedServer));
}

const mayAdminister = (draft: Draft, caller: Caller): boolean => caller.may(Perm.Write, draft.node(CONFIG_PATH)!.acl);

/** Returns the joint membership that the txn's entry must carry, or why there is none. Throws `MalformedError`. */
export function prepareReconfig(
  draft: Draft,
  request: Reader,
  caller: Caller,
  leadership: Leadership,
  options: ReplicaOptions,
): { membership: Membership } | Code {
  if (!options.reconfigEnabled) return Code.ReconfigDisabled;
  const current = leadership.membership;
  if (describeMembership(current) === '') return Code.Unimplemented;
  const members = proposedMembers(request, current, options);
  const fromVersion = request.long();
  if (fromVersion !== ANY_VERSION && fromVersion !== current.version) return Code.BadVersion;
  if (members === undefined || members.filter(({ isVoter }) => isVoter).length < options.minVoters)
    return Code.BadArguments;
  if (!mayAdminister(draft, caller)) return Code.NoAuth;
  const joint = current.joinedWith(members, draft.zxid);
  if (!leadership.canChangeTo(joint)) return Code.NewConfigNoQuorum;
  const text = Buffer.from(describeMembership(joint));
  const node = draft.setData(CONFIG_PATH, draft.node(CONFIG_PATH)!, valueOf(text));
  writeStat(draft.reply.buffer(text), node);
  return { membership: joint };
}

/** Ok means that the handover starts. The reply names this leader, so that asking again shows how it ended. */
export function prepareMoveLeader(
  draft: Draft,
  request: Reader,
  caller: Caller,
  leadership: Leadership,
  self: number,
): Code {
  const id = request.int();
  if (!mayAdminister(draft, caller)) return Code.NoAuth;
  if (!leadership.membership.isVoter(id)) return Code.BadArguments;
  if (!leadership.transferTo(id)) return Code.NewConfigNoQuorum;
  draft.reply.int(self);
  return Code.Ok;
}

/**
 * Raises the ensemble version to the one asked for or, for 0, to the newest that any member supports. Every member must
 * support it. The reply is that version, which the txn's entry must carry.
 */
export function prepareRaiseVersion(
  draft: Draft,
  request: Reader,
  caller: Caller,
  leadership: Leadership,
): { version: number } | Code {
  const asked = request.int();
  if (!mayAdminister(draft, caller)) return Code.NoAuth;
  const { version: current, newestVersions } = leadership;
  // A member that is away may run any release, and might be shut out by the new version.
  if (newestVersions === undefined) return Code.NewConfigNoQuorum;
  const version = asked || Math.max(...newestVersions);
  if (version < current || version > Math.min(...newestVersions)) return Code.BadArguments;
  draft.reply.int(version);
  return { version };
}
