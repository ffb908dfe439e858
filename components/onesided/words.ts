import type { Word } from '../../framework/contracts/onesided';
import type { AtomicOperation } from '../../framework/contracts/transport';

const NO_INT32 = new Int32Array(0);
const NO_INT64 = new BigInt64Array(0);

export type Width = 4 | 8;

/** A set of widths is their sum. */
export const BOTH_WIDTHS = 4 + 8;

export function widthOf(word: Word): Width {
  return typeof word === 'bigint' ? 8 : 4;
}

/** The low `width` bytes of `value`, signed. */
export function toWord(value: bigint, width: Width): Word {
  return width === 8 ? BigInt.asIntN(64, value) : Number(BigInt.asIntN(32, value));
}

/** The CPU's atomics on a range of memory. */
export class Words {
  private readonly int32: Int32Array;
  private readonly int64: BigInt64Array;

  /** `widths` is the set to allow. One that `bytes` is not aligned for is left out too. */
  constructor({ buffer, byteOffset, length }: Uint8Array, widths: number) {
    const allows = (width: Width) => (widths & width) !== 0 && byteOffset % width === 0;
    this.int32 = allows(4) ? new Int32Array(buffer, byteOffset, Math.floor(length / 4)) : NO_INT32;
    this.int64 = allows(8) ? new BigInt64Array(buffer, byteOffset, Math.floor(length / 8)) : NO_INT64;
  }

  /** Undefined if no such word is at `offset`, which is not negative. `expected` has the type of `operand`. */
  apply(operation: AtomicOperation, offset: number, operand: Word, expected: Word): Word | undefined {
    if (typeof operand === 'bigint') {
      const { int64 } = this;
      const index = offset / 8;
      if ((offset & 7) !== 0 || index >= int64.length) return undefined;
      if (operation === 'fetchAdd') return Atomics.add(int64, index, operand);
      if (operation === 'swap') return Atomics.exchange(int64, index, operand);
      return Atomics.compareExchange(int64, index, expected as bigint, operand);
    }
    const { int32 } = this;
    const index = offset / 4;
    if ((offset & 3) !== 0 || index >= int32.length) return undefined;
    if (operation === 'fetchAdd') return Atomics.add(int32, index, operand);
    if (operation === 'swap') return Atomics.exchange(int32, index, operand);
    return Atomics.compareExchange(int32, index, expected as number, operand);
  }
}
