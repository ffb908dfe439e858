import { invalidArgument } from '../../framework/arguments';
import type { WindowRange } from '../../framework/contracts/onesided';
import { RankwireError } from '../../framework/errors';
import type { Width } from './words';

/** The origin checks before it starts, and the target checks each request again. `whose` names the part in errors. */
export function checkRange(whose: string, size: number, offset: number, length: number): void {
  if (Number.isInteger(offset) && offset >= 0 && offset + length <= size) return;
  throw new RankwireError(
    'OUT_OF_BOUNDS',
    `onesided: ${length} bytes at offset ${offset} are outside ${whose}, which has ${size}; offsets are in bytes`,
  );
}

export function checkWord(whose: string, size: number, offset: number, width: Width): void {
  checkRange(whose, size, offset, width);
  if (offset % width !== 0) throw invalidArgument('offset', `a multiple of ${width} for this atomic`, offset);
}

export function checkWholeElements({ offset, length }: WindowRange, elementSize: number): void {
  if (offset % elementSize === 0 && length % elementSize === 0) return;
  throw new RankwireError(
    'INVALID_ARGUMENT',
    `onesided: to accumulate, \`offset\` and each length must be multiples of the elements' ${elementSize} bytes, but ${length} bytes are at offset ${offset}`,
  );
}

export function checkWritable(whose: string, readOnly: boolean): void {
  if (readOnly) throw new RankwireError('ACCESS_DENIED', `onesided: ${whose} is read-only, so only get is allowed`);
}
