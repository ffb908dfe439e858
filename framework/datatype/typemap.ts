import { RankwireError } from '../errors';
import { ELEMENT_SIZES, type ElementKind, type Typemap } from './datatype';
import { concatenate, repeat, run } from './shape';

/** Passes a number through if it is exact, and turns -0 into 0. */
export function exact(bytes: number): number {
  if (Number.isSafeInteger(bytes)) return bytes + 0;
  throw new RankwireError('INVALID_ARGUMENT', "a datatype's size, bounds and displacements must stay below 2^53 bytes");
}

export function extentOf(typemap: Typemap): number {
  return typemap.upper - typemap.lower;
}

const EMPTY: Typemap = {
  element: null,
  depth: 0,
  alignment: 1,
  marked: false,
  lower: 0,
  upper: 0,
  trueLower: 0,
  trueUpper: 0,
  origin: 0,
  shape: run(0),
};

export function basic(element: ElementKind): Typemap {
  const size = ELEMENT_SIZES[element];
  return { ...EMPTY, element, alignment: size, upper: size, trueUpper: size, shape: run(size) };
}

/** `count` copies of `old`, `stride` bytes apart. */
export function repeated(old: Typemap, count: number, stride = extentOf(old)): Typemap {
  const hasData = old.shape.size > 0;
  if (count === 0 || !(hasData || old.marked)) return { ...EMPTY, element: old.element };
  const last = exact((count - 1) * stride);
  const below = Math.min(0, last);
  const above = Math.max(0, last);
  return {
    ...old,
    lower: exact(old.lower + below),
    upper: exact(old.upper + above),
    trueLower: hasData ? exact(old.trueLower + below) : 0,
    trueUpper: hasData ? exact(old.trueUpper + above) : 0,
    shape: repeat(old.shape, count, stride),
  };
}

/** `blocks[i]` at the byte `displacements[i]`. */
export function joined(blocks: readonly Typemap[], displacements: readonly number[]): Typemap {
  const marked = blocks.some((block) => block.marked);
  const shapes = [];
  const origins = [];
  let element = blocks.find((block) => block.shape.size > 0)?.element ?? null;
  let alignment = 1;
  let [lower, upper, trueLower, trueUpper] = [Infinity, -Infinity, Infinity, -Infinity];
  for (let i = 0; i < blocks.length; i++) {
    const block = blocks[i];
    const at = displacements[i];
    const hasData = block.shape.size > 0;
    // Once any member has markers, they alone give the bounds.
    if (marked ? block.marked : hasData) {
      lower = Math.min(lower, exact(at + block.lower));
      upper = Math.max(upper, exact(at + block.upper));
    }
    if (!hasData) continue;
    trueLower = Math.min(trueLower, exact(at + block.trueLower));
    trueUpper = Math.max(trueUpper, exact(at + block.trueUpper));
    alignment = Math.max(alignment, block.alignment);
    if (block.element !== element) element = null;
    shapes.push(block.shape);
    origins.push(at + block.origin);
  }
  if (shapes.length === 0) return marked ? { ...EMPTY, marked, lower, upper } : EMPTY;
  const shape = concatenate(shapes, origins);
  return { element, depth: 0, alignment, marked, lower, upper, trueLower, trueUpper, origin: origins[0], shape };
}

export function withBounds(old: Typemap, lower: number, extent: number): Typemap {
  return { ...old, marked: true, lower: exact(lower), upper: exact(lower + extent) };
}

/** Rounds the extent up to the alignment, unless markers have fixed it. */
export function padded(old: Typemap): Typemap {
  const excess = old.marked ? 0 : extentOf(old) % old.alignment;
  return excess === 0 ? old : { ...old, upper: exact(old.upper + (old.alignment - excess)) };
}
