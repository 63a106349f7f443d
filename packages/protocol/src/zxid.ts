/** A 32-bit epoch above a 32-bit counter. It is held in a Number, which is exact up to `MAX_EPOCH`. */
export type Zxid = number;

export const MAX_EPOCH = 2 ** 21 - 1;
export const MAX_COUNTER = 2 ** 32 - 1;

export const makeZxid = (epoch: number, counter: number): Zxid => epoch * 2 ** 32 + counter;
export const epochOf = (zxid: Zxid): number => Math.floor(zxid / 2 ** 32);
export const counterOf = (zxid: Zxid): number => zxid >>> 0;

/** A zxid or session id as ZooKeeper prints it. */
export const hex = (id: number | bigint): string => `0x${BigInt.asUintN(64, BigInt(id)).toString(16)}`;
