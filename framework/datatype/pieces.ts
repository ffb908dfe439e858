import type { Placement } from './placement';
import { repeat, type Run, type Shape } from './shape';

/** A shape that is made of pieces: the repeats of its body, or its parts. */
export type Composite = Exclude<Shape, Run>;

/** All of a placement's items, as one shape. */
export function itemsOf({ shape, count, type }: Placement): Shape {
  return repeat(shape, count, type.extent);
}

export function countOf(shape: Composite): number {
  return shape.kind === 'loop' ? shape.count : shape.offsets.length;
}

export function pieceOf(shape: Composite, index: number): Shape {
  return shape.kind === 'sequence' ? shape.parts[index] : shape.body;
}

/** Where a piece lies, from the shape's origin. */
export function offsetOf(shape: Composite, index: number): number {
  return shape.kind === 'loop' ? index * shape.stride : shape.offsets[index];
}

/** Where a piece starts in the packed stream. */
export function startOf(shape: Composite, index: number): number {
  return shape.kind === 'sequence' ? shape.starts[index] : index * shape.body.size;
}

/** The piece that holds a byte of the stream. The stream's end gives the number of pieces. */
export function pieceAt(shape: Composite, position: number): number {
  if (shape.kind !== 'sequence') return Math.floor(position / shape.body.size);
  let low = 0;
  let high = shape.parts.length;
  while (low < high) {
    const middle = (low + high + 1) >>> 1;
    if (shape.starts[middle] <= position) low = middle;
    else high = middle - 1;
  }
  return low;
}
