import { checkInteger, invalidArgument } from '../arguments';
import type { ActiveSet } from '../contracts/groupcache';

/** OpenSHMEM's active set. The stride is 1 unless one of the two is given. */
export interface StridedOptions {
  readonly start: number;
  readonly stride?: number;
  /** The stride's logarithm to base 2. */
  readonly logStride?: number;
  readonly size: number;
}

export interface SplitOptions {
  /** Ranks of one color make one communicator. Null joins none. */
  readonly color: number | null;
  /** Orders the members; equal keys keep their ranks' order. */
  readonly key?: number;
}

const MAX_LOG_STRIDE = 31;

export function checkActiveSet(options: Partial<StridedOptions>, ranks: number): ActiveSet {
  const start = checkInteger('start', options.start, 0, ranks - 1);
  const { logStride, stride: given } = options;
  const implied = logStride === undefined ? undefined : 2 ** checkInteger('logStride', logStride, 0, MAX_LOG_STRIDE);
  const stride = checkInteger('stride', given ?? implied ?? 1, 1);
  if (implied !== undefined && stride !== implied)
    throw invalidArgument('stride', `${implied}, as \`logStride\` says`, given);
  return { start, stride, size: checkInteger('size', options.size, 1, Math.floor((ranks - 1 - start) / stride) + 1) };
}

/** Gives a copy of an array or a typed array, of `shortest` to `longest` items. */
export function checkList<T>(
  name: string,
  list: unknown,
  checkItem: (name: string, item: unknown) => T,
  shortest: number,
  longest = shortest,
): T[] {
  const { length } = Array.isArray(list) || ArrayBuffer.isView(list) ? (list as unknown[]) : { length: NaN };
  if (length >= shortest && length <= longest) {
    return Array.from(list as unknown[], (item, index) => checkItem(`${name}[${index}]`, item));
  }
  const lengths = shortest === longest ? `length ${longest}` : `at most ${longest} items`;
  throw invalidArgument(name, `a list of ${lengths}`, list);
}

export function checkMembers(ranks: unknown, size: number): number[] {
  const members = checkList('ranks', ranks, (name, rank) => checkInteger(name, rank, 0, size - 1), 0, size);
  if (new Set(members).size < members.length) throw invalidArgument('ranks', 'a list with no rank twice', ranks);
  return members;
}
