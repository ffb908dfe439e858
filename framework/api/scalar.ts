import { checkInteger, invalidArgument } from '../arguments';
import type { ElementType } from '../contracts/collectives';
import { MemoryKind, type Payload } from '../contracts/memory';
import { copyBytes } from '../memory/bytes';

const SIZE = 8;
// Holds nothing between calls: it only turns a value into bytes and back.
const cell = new Uint8Array(new ArrayBuffer(SIZE));
const asFloat = new Float64Array(cell.buffer);
const asInteger = new BigInt64Array(cell.buffer);

export function isScalar(data: unknown): data is number | bigint {
  return typeof data === 'number' || typeof data === 'bigint';
}

/** A plain number or bigint as the data of a reduction. It is staged, so it is read and written whole. */
export class Scalar implements Payload {
  readonly size = SIZE;
  readonly kind = MemoryKind.UnregisteredHost;
  readonly bytes = null;
  readonly offset = 0;
  private element: ElementType = 'Float64Array';

  constructor(public value: number | bigint) {}

  /** Checks the value, and chooses how it travels: bitwise operators need an integer. */
  prepare(op: unknown): ElementType {
    const { value } = this;
    if (typeof value === 'bigint') {
      if (BigInt.asIntN(64, value) !== value) throw invalidArgument('data', 'a signed 64-bit integer', value);
    } else if (op === 'and' || op === 'or' || op === 'xor') checkInteger('data', value, Number.MIN_SAFE_INTEGER);
    else return this.element;
    return (this.element = 'BigInt64Array');
  }

  read(_position: number, into: Uint8Array, intoOffset: number): void {
    if (this.element === 'Float64Array') asFloat[0] = this.value as number;
    else asInteger[0] = BigInt(this.value);
    copyBytes(into, intoOffset, cell, 0, SIZE);
  }

  write(_position: number, from: Uint8Array, fromOffset: number): void {
    copyBytes(cell, 0, from, fromOffset, SIZE);
    if (this.element === 'Float64Array') this.value = asFloat[0];
    else this.value = typeof this.value === 'bigint' ? asInteger[0] : Number(asInteger[0]);
  }

  region(): null {
    return null;
  }

  checkIntact(): void {}

  finish(): void {}
}
