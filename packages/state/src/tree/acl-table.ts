import { Acl } from '../access/acl.js';
import { type MapKey, mapKeyOf } from '../text-map.js';
import { Slots } from './slots.js';

interface Interned {
  readonly id: number;
  readonly acl: Acl;
  users: number;
}

/** Holds each distinct ACL once, for as long as a node has it. */
export class AclTable {
  readonly #byKey = new Map<MapKey, Interned>();
  readonly #byId = new Slots<Interned>();
  /** The length of all their keys. */
  bytes = 0;

  has({ mapKey }: Acl): boolean {
    return this.#byKey.has(mapKey);
  }

  get(id: number): Acl {
    return this.#byId.get(id).acl;
  }

  /** Saves parsing a key that some node already has. */
  resolve(key: string): Acl {
    return this.#byKey.get(mapKeyOf(key))?.acl ?? Acl.fromKey(key);
  }

  retain(acl: Acl): number {
    let interned = this.#byKey.get(acl.mapKey);
    if (interned === undefined) {
      interned = this.#byId.get(this.#byId.add((id) => ({ id, acl, users: 0 })));
      this.#byKey.set(acl.mapKey, interned);
      this.bytes += acl.key.length;
    }
    interned.users++;
    return interned.id;
  }

  release(id: number): void {
    const interned = this.#byId.get(id);
    if (--interned.users > 0) return;
    this.#byKey.delete(interned.acl.mapKey);
    this.bytes -= interned.acl.key.length;
    this.#byId.remove(id);
  }
}
