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

const known = new WeakMap<Uint8Array, Lanes>();

export function lanesOf(bytes: Uint8Array): Lanes {
  let lanes = known.get(bytes);
  if (lanes === undefined || lanes.length !== bytes.length) known.set(bytes, (lanes = new Lanes(bytes)));
  return lanes;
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
