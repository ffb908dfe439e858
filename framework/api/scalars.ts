import { checkInteger, invalidArgument } from '../arguments';

export type Scalar = number | bigint;
export type Cell = Float64Array | BigInt64Array;

export function isScalar(data: unknown): data is Scalar {
  return typeof data === 'number' || typeof data === 'bigint';
}

/** Lends the arrays of one element in which plain numbers and bigints are reduced. */
export class Cells {
  private float: Float64Array | null = null;
  private integer: BigInt64Array | null = null;

  /** Bitwise operators work on a number as a 64-bit integer. */
  wrap(value: Scalar, op: unknown): Cell {
    if (typeof value === 'number' && op !== 'and' && op !== 'or' && op !== 'xor') {
      const cell = this.float ?? new Float64Array(1);
      this.float = null;
      cell[0] = value;
      return cell;
    }
    const exact = typeof value === 'bigint' ? value : BigInt(checkInteger('data', value, Number.MIN_SAFE_INTEGER));
    if (BigInt.asIntN(64, exact) !== exact) throw invalidArgument('data', 'a signed 64-bit integer', value);
    const cell = this.integer ?? new BigInt64Array(1);
    this.integer = null;
    cell[0] = exact;
    return cell;
  }

  /** Takes the cell back, and gives its value as the same type as `original`. */
  unwrap(cell: Cell, original: Scalar): Scalar {
    if (cell instanceof Float64Array) {
      this.float = cell;
      return cell[0];
    }
    this.integer = cell;
    return typeof original === 'bigint' ? cell[0] : Number(cell[0]);
  }
}
