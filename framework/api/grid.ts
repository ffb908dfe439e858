import { checkBoolean, checkInteger, invalidArgument } from '../arguments';
import { NO_RANK } from '../contracts/messaging';
import { checkList } from './group-arguments';

export interface CartesianOptions {
  /** The ranks along each dimension, which multiply to the communicator's size. A 0 is chosen to fit. */
  readonly dims: ArrayLike<number>;
  /** Whether each dimension wraps round. None does unless given. */
  readonly periodic?: readonly boolean[];
}

/** A rank's neighbours for a shift along one dimension. Each is `NO_RANK` past an edge that does not wrap. */
export interface Shift {
  readonly from: number;
  readonly to: number;
}

/** Ranks laid out in row-major order, as in MPI: the last coordinate varies fastest. */
export class Grid {
  readonly size: number;

  constructor(
    readonly dims: readonly number[],
    readonly periodic: readonly boolean[],
  ) {
    this.size = productOf(dims);
    Object.freeze(dims);
    Object.freeze(periodic);
  }

  coordsOf(rank: number): number[] {
    const coords = this.dims.map(() => 0);
    let rest = rank;
    for (let dimension = coords.length - 1; dimension >= 0; dimension--) {
      coords[dimension] = rest % this.dims[dimension];
      rest = Math.floor(rest / this.dims[dimension]);
    }
    return coords;
  }

  rankAt(coords: readonly number[]): number {
    let rank = 0;
    for (const [dimension, extent] of this.dims.entries()) {
      const coord = coords[dimension];
      if (!this.periodic[dimension] && (coord < 0 || coord >= extent)) return NO_RANK;
      rank = rank * extent + (((coord % extent) + extent) % extent);
    }
    return rank;
  }

  /** The grid along the `kept` dimensions that passes through `coords`, and what each of its ranks is in this one. */
  slice(coords: readonly number[], kept: readonly boolean[]) {
    const onlyKept = <T>(list: readonly T[]) => list.filter((_, dimension) => kept[dimension]);
    const grid = new Grid(onlyKept(this.dims), onlyKept(this.periodic));
    const rankInParent = (rank: number) => {
      const inner = grid.coordsOf(rank);
      return this.rankAt(coords.map((coord, dimension) => (kept[dimension] ? inner.shift()! : coord)));
    };
    return { grid, rank: grid.rankAt(onlyKept(coords)), rankInParent };
  }
}

const MAX_DIMENSIONS = 32;

export function checkGrid({ dims, periodic }: Partial<CartesianOptions>, ranks: number): Grid {
  const given = checkList('dims', dims, checkInteger, 0, MAX_DIMENSIONS);
  const { length } = given;
  const fixed = given.filter((extent) => extent > 0);
  const chosen = balancedFactors(ranks / productOf(fixed), length - fixed.length);
  if (chosen === undefined) {
    const relation = fixed.length < length ? 'divide' : 'multiply to';
    throw invalidArgument('dims', `extents that ${relation} the communicator's size, ${ranks}`, dims);
  }
  return new Grid(
    given.map((extent) => extent || chosen.shift()!),
    periodic === undefined ? given.map(() => false) : checkList('periodic', periodic, checkBoolean, length),
  );
}

/**
 * The `count` factors of `product` that lie closest together, largest first, as MPI_Dims_create defines them. Among
 * equals it takes those with the larger small factors, as MPICH does. Undefined if there are none.
 */
export function balancedFactors(product: number, count: number): number[] | undefined {
  if (!Number.isInteger(product) || product < 1) return undefined;
  const divisors = Array.from({ length: Math.floor(Math.sqrt(product)) }, (_, index) => index + 1)
    .filter((divisor) => product % divisor === 0)
    .reverse();
  const spreadOf = (factors: number[]) => factors.at(-1)! - factors[0];
  let best: number[] | undefined;
  for (const factors of ascendingFactors(product, count, divisors, 1)) {
    if (best === undefined || spreadOf(factors) < spreadOf(best)) best = factors;
  }
  return best?.reverse();
}

/** Every way to write `product` as `count` ascending factors from `least` on, trying `divisors` in their order. */
function* ascendingFactors(product: number, count: number, divisors: number[], least: number): Generator<number[]> {
  if (count === 1) yield [product];
  if (count === 0 && product === 1) yield [];
  if (count < 2) return;
  for (const factor of divisors) {
    if (factor < least || factor ** count > product || product % factor !== 0) continue;
    for (const rest of ascendingFactors(product / factor, count - 1, divisors, factor)) yield [factor, ...rest];
  }
}

function productOf(factors: readonly number[]): number {
  return factors.reduce((product, factor) => product * factor, 1);
}
