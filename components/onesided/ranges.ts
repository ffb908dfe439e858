import { checkInteger, invalidArgument } from '../../framework/arguments';
import type { TargetLayout, WindowRange } from '../../framework/contracts/onesided';
import type { Direction } from '../../framework/contracts/rma';
import { checkDatatype, place, type Layout, type Shape } from '../../framework/datatype';
import { countOf, itemsOf, offsetOf, pieceOf } from '../../framework/datatype/pieces';
import { RankwireError } from '../../framework/errors';
import { checkRange } from './checks';

/** The bytes of a target's part that a put or get means, known to lie within it. */
export interface Selection {
  readonly size: number;
  /** In packed order. None is empty. They can be gone through more than once. */
  readonly ranges: Iterable<WindowRange>;
  /** For a strided `targetType`: the same bytes, as typerep takes them. */
  readonly layout: Layout | null;
  /** There is more than one range. */
  readonly scattered: boolean;
}

/** `size` is the local data's. Only a batch of gets may leave some of it unused. */
export function select(
  direction: Direction,
  size: number,
  layout: TargetLayout,
  whose: string,
  partSize: number,
): Selection {
  const { offset: givenOffset = 0, targetType, targetCount, ranges } = layout;
  const offset = checkInteger('offset', givenOffset, Number.MIN_SAFE_INTEGER);
  if (targetType === undefined && targetCount !== undefined) {
    throw invalidArgument('targetType', 'given along with targetCount', targetType);
  }
  if (ranges !== undefined) {
    if (targetType !== undefined) throw invalidArgument('ranges', 'left out when there is a targetType', ranges);
    const batch = selectBatch(ranges, offset, whose, partSize);
    if (direction === 'put' ? batch.size !== size : batch.size > size) throw sizesDiffer('ranges', batch.size, size);
    return batch;
  }
  if (targetType === undefined) {
    checkRange(whose, partSize, offset, size);
    return contiguous(offset, size);
  }
  const type = checkDatatype('targetType', targetType);
  const count = checkInteger('targetCount', targetCount ?? (type.size > 0 ? Math.ceil(size / type.size) : 0));
  if (count * type.size !== size) throw sizesDiffer('targetType` and `targetCount', count * type.size, size);
  const typed = { type, count, base: offset };
  const placement = place('window', partSize, typed);
  if (placement.contiguous) return contiguous(placement.origin, size);
  const runs = { [Symbol.iterator]: () => runsOf(itemsOf(placement), placement.origin) };
  return { size, ranges: runs, layout: typed, scattered: true };
}

function contiguous(offset: number, length: number): Selection {
  return { size: length, ranges: length > 0 ? [{ offset, length }] : [], layout: null, scattered: false };
}

/** Copies the ranges, so that the program may change them at once, and joins those that touch. */
function selectBatch(given: readonly WindowRange[], base: number, whose: string, partSize: number): Selection {
  if (!Array.isArray(given)) throw invalidArgument('ranges', 'an array of { offset, length }', given);
  const ranges: { offset: number; length: number }[] = [];
  let size = 0;
  for (const range of given as readonly Partial<WindowRange>[]) {
    const offset = base + checkInteger('ranges[].offset', range?.offset, Number.MIN_SAFE_INTEGER);
    const length = checkInteger('ranges[].length', range.length);
    checkRange(whose, partSize, offset, length);
    const last = ranges.at(-1);
    if (last && last.offset + last.length === offset) last.length += length;
    else if (length > 0) ranges.push({ offset, length });
    size += length;
  }
  return { size, ranges, layout: null, scattered: ranges.length > 1 };
}

function* runsOf(shape: Shape, origin: number): Generator<WindowRange> {
  if (shape.kind === 'run') yield { offset: origin, length: shape.size };
  else for (let i = 0; i < countOf(shape); i++) yield* runsOf(pieceOf(shape, i), origin + offsetOf(shape, i));
}

function sizesDiffer(argument: string, targetBytes: number, localBytes: number): RankwireError {
  return new RankwireError(
    'INVALID_ARGUMENT',
    `onesided: \`${argument}\` come to ${targetBytes} bytes, but the local data has ${localBytes}`,
  );
}
