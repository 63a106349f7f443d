import { randomInt } from 'node:crypto';
import { MalformedError, MAX_TTL_MS, parentOf, Reader, Writer } from '@rookery/protocol';
import { CloseReason, encodePath, Lifetime, NO_NODE, OutcomeWindow, readImage, State, writeStat } from '@rookery/state';
import { CONTAINER_OWNER, type DataNode, type DataTree, TTL_OWNER } from './data-tree.js';
import { passwordOf } from './password.js';
import { recountQuotas } from './quota-stats.js';
import { addMissingSystemNodes } from './system-nodes.js';

const TTL_BITS = BigInt(MAX_TTL_MS);

/** 3.5.3 marked a TTL with the container's bit. A live session's id can look like either mark. */
function lifetimeOf(owner: bigint, { sessions }: DataTree): number {
  if (owner >= 0n || sessions.has(owner)) return Lifetime.Unlimited;
  if (owner === CONTAINER_OWNER) return Lifetime.Container;
  const mark = owner & ~TTL_BITS;
  return mark === TTL_OWNER || mark === CONTAINER_OWNER ? Number(owner & TTL_BITS) : Lifetime.Unlimited;
}

type Named = readonly [path: string, node: DataNode];

/** A multi's creates share a zxid. Among those, names give sequential nodes their order. */
const byCreation = ([onePath, one]: Named, [otherPath, other]: Named): number =>
  one.czxid - other.czxid || (onePath < otherPath ? -1 : 1);

function childrenByParent({ nodes }: DataTree): Map<string, Named[]> {
  const children = new Map<string, Named[]>();
  for (const named of nodes) {
    if (named[0] === '/') continue;
    const parent = parentOf(named[0]);
    if (!nodes.has(parent)) throw new MalformedError(`the node ${named[0]} has no parent`);
    if (!children.get(parent)?.push(named)) children.set(parent, [named]);
  }
  return children;
}

/** Returns the sessions that own ephemerals. */
function addNodes({ tree }: State, from: DataTree): Set<bigint> {
  const children = childrenByParent(from);
  const owners = new Set<bigint>();
  const out = new Writer();
  const reader = new Reader();
  const families = [{ parent: NO_NODE, members: [['/', from.nodes.get('/')!] as Named] }];
  for (let family = families.pop(); family !== undefined; family = families.pop()) {
    for (const [birth, [path, node]] of family.members.sort(byCreation).entries()) {
      const { data, acl, czxid, mzxid, pzxid, ctime, mtime, version, aversion, creates } = node;
      if (acl === undefined) throw new MalformedError(`the ACL of ${path} is missing`);
      const members = children.get(path);
      const lifetime = lifetimeOf(node.owner, from);
      const owner = lifetime === Lifetime.Unlimited ? node.owner : 0n;
      const [childCount, dataLength] = [members?.length ?? 0, data?.length ?? 0];
      out.clear();
      writeStat(out.buffer(data), {
        czxid,
        mzxid,
        pzxid,
        ctime,
        mtime,
        version,
        aversion,
        creates,
        childCount,
        dataLength,
        owner,
        acl,
      });
      const image = readImage(reader.reset(out.bytes, 0, out.length));
      const id = tree.insert(encodePath(path), acl, image, birth, creates, lifetime);
      if (family.parent !== NO_NODE) tree.link(family.parent, id);
      if (members !== undefined) families.push({ parent: id, members });
      if (owner !== 0n) owners.add(owner);
    }
  }
  return owners;
}

/** Equal trees give equal states. Throws `MalformedError` on a tree that no history of txns can have made. */
export function convert(from: DataTree): State {
  addMissingSystemNodes(from);
  recountQuotas(from);
  const state = new State(randomInt(2 ** 31));
  const owners = addNodes(state, from);
  const ids = [...new Set([...from.sessions.keys(), ...owners])].sort((one, other) => (one < other ? -1 : 1));
  for (const [index, id] of ids.entries()) {
    state.sessions.put({
      id,
      password: passwordOf(id),
      timeoutMs: from.sessions.get(id) ?? 0,
      member: Number(BigInt.asUintN(64, id) >> 56n),
      // Every new zxid is of epoch 1 or later.
      connectionZxid: index + 1,
      // The first leader finishes such a close, which removes the ephemerals that outlived their session.
      closing: from.sessions.has(id) ? undefined : CloseReason.Expired,
      window: new OutcomeWindow(),
    });
  }
  return state;
}
