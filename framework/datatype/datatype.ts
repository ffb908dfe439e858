import { invalidArgument } from '../arguments';
import type { Shape } from './shape';

export const ELEMENT_SIZES = {
  byte: 1,
  int8: 1,
  uint8: 1,
  int16: 2,
  uint16: 2,
  int32: 4,
  uint32: 4,
  int64: 8,
  uint64: 8,
  float32: 4,
  float64: 8,
} as const;

export type ElementKind = keyof typeof ELEMENT_SIZES;

/** All that is known of a datatype. Bounds are displacements in bytes, and the upper ones are exclusive. */
export interface Typemap {
  readonly element: ElementKind | null;
  /** How many constructors lie between this type and its deepest basic type. */
  readonly depth: number;
  /** That of the widest element. */
  readonly alignment: number;
  /** Whether the bounds were set by `resized` or `subarray`, here or in a member: MPI's lb and ub markers. */
  readonly marked: boolean;
  readonly lower: number;
  readonly upper: number;
  readonly trueLower: number;
  readonly trueUpper: number;
  /** The displacement of the first packed byte, which is the origin of `shape`. */
  readonly origin: number;
  readonly shape: Shape;
}

/** An immutable description of where data lies in a buffer. `types` makes them, and any runtime can use them. */
export class Datatype {
  /** The bytes of data in one item. */
  readonly size: number;
  readonly lowerBound: number;
  /** The step from one item to the next. */
  readonly extent: number;
  /** The true bounds span the data alone, without padding or resizing. */
  readonly trueLowerBound: number;
  readonly trueExtent: number;
  /** The one basic type that all of the data has, or null for a mixture. */
  readonly element: ElementKind | null;
  readonly #typemap: Typemap;

  constructor(typemap: Typemap) {
    this.size = typemap.shape.size;
    this.lowerBound = typemap.lower;
    this.extent = typemap.upper - typemap.lower;
    this.trueLowerBound = typemap.trueLower;
    this.trueExtent = typemap.trueUpper - typemap.trueLower;
    this.element = typemap.element;
    this.#typemap = typemap;
    Object.freeze(this);
  }

  /** @internal Also checks that the argument `name` is a datatype. */
  static typemapOf(name: string, value: unknown): Typemap {
    if (typeof value === 'object' && value !== null && #typemap in value) return value.#typemap;
    throw invalidArgument(name, 'a datatype from `types`, such as types.float64', value);
  }
}

export function checkDatatype(name: string, value: unknown): Datatype {
  Datatype.typemapOf(name, value);
  return value as Datatype;
}
