import { checkInteger } from '../arguments';
import { RankwireError } from '../errors';
import { Datatype } from './datatype';
import type { Shape } from './shape';
import { types } from './types';

/** Which bytes of a buffer an operation means. With none of these, all of them. */
export interface Layout {
  /** Without it, `count` counts the elements of a typed array, or the bytes of other memory. */
  readonly type?: Datatype;
  /** How many items of `type`: 1 unless given, but for a basic type as many as fit. */
  readonly count?: number;
  /** The byte of the buffer that is displacement 0; 0 unless given. */
  readonly base?: number;
}

/** A layout that is known to lie within its buffer. Positions are bytes of the buffer. */
export interface Placement {
  readonly type: Datatype;
  /** Of one item. Item i has its origin at `origin + i * type.extent`. */
  readonly shape: Shape;
  readonly count: number;
  /** Where the first packed byte lies. */
  readonly origin: number;
  /** The length of the packed stream. */
  readonly size: number;
  /** All data lies from `start` up to `end`. */
  readonly start: number;
  readonly end: number;
  /** Whether the packed stream is simply the bytes from `origin` on. */
  readonly contiguous: boolean;
}

const BY_WIDTH: Record<number, Datatype> = { 2: types.uint16, 4: types.uint32, 8: types.uint64 };

function typeOfElements(data: unknown): Datatype {
  return BY_WIDTH[(data as Partial<Uint8Array> | null)?.BYTES_PER_ELEMENT ?? 1] ?? types.byte;
}

/** The layout that `data` has, in a form that means the same bytes of a buffer with other elements. */
export function withExplicitType(layout: Layout, data: unknown): Layout {
  const { type, count, base } = layout;
  return type === undefined && count !== undefined ? { type: typeOfElements(data), count, base } : layout;
}

/**
 * Checks a layout against a buffer of `byteLength` bytes, which errors call `argument`. `data` is the buffer where
 * there is one at hand: it gives the type that a bare `count` counts.
 */
export function place(argument: string, byteLength: number, layout: Layout, data?: unknown): Placement {
  const { type = layout.count === undefined ? types.byte : typeOfElements(data), base: givenBase = 0 } = layout;
  const typemap = Datatype.typemapOf('type', type);
  const { shape } = typemap;
  const base = checkInteger('base', givenBase, Number.MIN_SAFE_INTEGER);
  let count = 1;
  if (layout.count !== undefined) count = checkInteger('count', layout.count);
  else if (typemap.depth === 0) count = base > byteLength ? 1 : Math.floor((byteLength - base) / shape.size);

  const size = count * shape.size;
  if (size === 0) return { type, shape, count, origin: 0, size, start: 0, end: 0, contiguous: true };
  const last = (count - 1) * type.extent;
  const start = base + typemap.trueLower + Math.min(0, last);
  const end = base + typemap.trueUpper + Math.max(0, last);
  if (start < 0 || end > byteLength) throw outOfBounds(argument, byteLength, start, end);
  // Only items that overlap can get here with so long a stream.
  if (size > Number.MAX_SAFE_INTEGER) checkInteger('count', count, 0, Math.floor(Number.MAX_SAFE_INTEGER / shape.size));
  const contiguous = shape.kind === 'run' && (count === 1 || type.extent === shape.size);
  return { type, shape, count, origin: base + typemap.origin, size, start, end, contiguous };
}

function outOfBounds(argument: string, byteLength: number, start: number, end: number): RankwireError {
  return new RankwireError(
    'OUT_OF_BOUNDS',
    `typerep: the layout spans bytes ${start} to ${end}, but \`${argument}\` has ${byteLength}; check the type, count and base`,
  );
}
