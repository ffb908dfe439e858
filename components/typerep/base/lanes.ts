import { bytesOf, canChangeLength, reaches } from '../../../framework/memory/bytes';

/**
 * One array of bytes, seen at each width. All views are of integers, because a copy through a float may change a NaN.
 * They start at the 8-byte boundary at or before the array, `skew` bytes early, so that an aligned address has an index.
 */
export class Lanes {
  readonly length: number;
  readonly skew: number;
  readonly words32: Int32Array;
  readonly words64: BigInt64Array;
  /** Starts where `bytes` does, and reads words at any alignment. */
  readonly unaligned: DataView;

  constructor(readonly bytes: Uint8Array) {
    const { buffer, byteOffset, length } = bytes;
    this.length = length;
    this.skew = byteOffset % 8;
    const start = byteOffset - this.skew;
    const span = length + this.skew;
    this.words32 = new Int32Array(buffer, start, Math.floor(span / 4));
    this.words64 = new BigInt64Array(buffer, start, Math.floor(span / 8));
    this.unaligned = new DataView(buffer, byteOffset, length);
  }
}

/** A program that packs reuses a few arrays. Each entry slows every minor collection, so the table is kept small. */
const MAX_KNOWN = 64;
let known = new WeakMap<object, Lanes>();
let insertions = 0;

function remember(data: object, lanes: Lanes): Lanes {
  if (++insertions % MAX_KNOWN === 0) known = new WeakMap();
  known.set(data, lanes);
  return lanes;
}

export function lanesOf(bytes: Uint8Array): Lanes {
  const lanes = known.get(bytes);
  return lanes?.length === bytes.length ? lanes : remember(bytes, new Lanes(bytes));
}

/** Like `bytesOf`, but gives the same view for the same data, so that `lanesOf` knows it. */
export function knownBytesOf(argument: string, data: unknown): Uint8Array | null {
  const lanes = known.get(data as object);
  if (lanes !== undefined && lanes.length > 0 && reaches(lanes.bytes, lanes.length)) return lanes.bytes;
  const bytes = bytesOf(argument, data);
  if (bytes !== null && bytes !== data && !canChangeLength(bytes.buffer)) remember(data as object, lanesOf(bytes));
  return bytes;
}

/** From here on a temporary view and a memcpy beat a loop over words. */
const MEMCPY_BYTES = 256;

export function copyRun(to: Lanes, toAt: number, from: Lanes, fromAt: number, length: number): void {
  if (length >= MEMCPY_BYTES) {
    to.bytes.set(new Uint8Array(from.bytes.buffer, from.bytes.byteOffset + fromAt, length), toAt);
    return;
  }
  const target = to.unaligned;
  const source = from.unaligned;
  let i = 0;
  for (; i + 4 <= length; i += 4) target.setInt32(toAt + i, source.getInt32(fromAt + i, true), true);
  for (; i < length; i++) target.setUint8(toAt + i, source.getUint8(fromAt + i));
}
