import { hex, type Reader, readStat as readFields, type Stat, type Zxid } from '@rookery/protocol';

// These are classes because a `toJSON` on the prototype costs a reply nothing, and shows in no list of keys.

/** JSON has no bigint, and a session id does not fit its numbers. */
const toJson = (stat: Pick<Stat, 'ephemeralOwner'>): object => ({ ...stat, ephemeralOwner: hex(stat.ephemeralOwner) });

/** A Stat that `JSON.stringify` takes. */
export class NodeStat implements Stat {
  declare czxid: Zxid;
  declare mzxid: Zxid;
  declare ctime: number;
  declare mtime: number;
  declare version: number;
  declare cversion: number;
  declare aversion: number;
  declare ephemeralOwner: bigint;
  declare dataLength: number;
  declare numChildren: number;
  declare pzxid: Zxid;

  constructor(stat: Stat) {
    this.czxid = stat.czxid;
    this.mzxid = stat.mzxid;
    this.ctime = stat.ctime;
    this.mtime = stat.mtime;
    this.version = stat.version;
    this.cversion = stat.cversion;
    this.aversion = stat.aversion;
    this.ephemeralOwner = stat.ephemeralOwner;
    this.dataLength = stat.dataLength;
    this.numChildren = stat.numChildren;
    this.pzxid = stat.pzxid;
  }

  toJSON(): object {
    return toJson(this);
  }
}

/** The same, without the fields that change with a node's children or ACL. */
export class DataStat {
  declare czxid: Zxid;
  declare mzxid: Zxid;
  declare ctime: number;
  declare mtime: number;
  declare version: number;
  declare ephemeralOwner: bigint;
  declare dataLength: number;

  constructor(stat: Stat) {
    this.czxid = stat.czxid;
    this.mzxid = stat.mzxid;
    this.ctime = stat.ctime;
    this.mtime = stat.mtime;
    this.version = stat.version;
    this.ephemeralOwner = stat.ephemeralOwner;
    this.dataLength = stat.dataLength;
  }

  toJSON(): object {
    return toJson(this);
  }
}

export const readStat = (reader: Reader): Stat => new NodeStat(readFields(reader));
