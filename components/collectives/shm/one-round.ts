import type { CollectiveCall, Continuation, Direct } from '../../../framework/contracts/algorithms';
import type { ElementType, TypedArray } from '../../../framework/contracts/memory';
import { copyElements } from '../../../framework/memory/elements';
import type { VectorKernel } from '../base/vector-memory';
import { foldOf } from './fold';
import type { Segment } from './segment';

/** Reads the slots, once the ranks that fill them have posted. */
type Finish = (output: TypedArray) => null;

/** The ranks from `first` up to `end` are those whose slots this one reads. */
interface Role {
  readonly bytes: number;
  readonly writes: boolean;
  readonly first: number;
  readonly end: number;
  readonly isMutual: boolean;
}

const nothingToRead: Finish = () => null;

function oneRound(segment: Segment, element: ElementType, role: Role, finish: Finish): Direct['start'] {
  const { bytes, writes, first, end, isMutual } = role;
  const { shift, View } = element;
  const memory = new View(segment.buffer, 0, segment.buffer.byteLength >> shift);
  const written = writes ? bytes : 0;
  const start = (input: TypedArray, output: TypedArray, stamp: number): Continuation | null => {
    'no inline';
    if (!segment.reserve(bytes)) return start.bind(null, input, output, stamp);
    if (writes) copyElements.call(memory, input, segment.ownSlot >> shift);
    return segment.post(stamp, written, first, end, isMutual) ? finish(output) : finish.bind(null, output);
  };
  return start;
}

function amongAll({ size }: Segment, bytes: number, writes: boolean): Role {
  return { bytes, writes, first: 0, end: size, isMutual: true };
}

export function barrier(segment: Segment, _call: CollectiveCall, element: ElementType) {
  return oneRound(segment, element, amongAll(segment, 0, false), nothingToRead);
}

export function broadcast(segment: Segment, { bytes, root }: CollectiveCall, element: ElementType) {
  const { buffer } = segment;
  const { shift, View } = element;
  const writes = segment.rank === root;
  const finish: Finish = (output) => {
    copyElements.call(output, new View(buffer, segment.slots + root * segment.stride, bytes >> shift));
    return null;
  };
  const role = { bytes, writes, first: root, end: writes ? root : root + 1, isMutual: false };
  return oneRound(segment, element, role, writes ? nothingToRead : finish);
}

/** Serves an allgather, whose slot is one block, and an alltoall, whose slot has a block for each rank. */
export function exchange(segment: Segment, { kind, bytes }: CollectiveCall, element: ElementType) {
  const { buffer, rank, size } = segment;
  const { shift, View } = element;
  const [slotBytes, skip] = kind === 'alltoall' ? [size * bytes, rank * bytes] : [bytes, 0];
  const count = bytes >> shift;
  return oneRound(segment, element, amongAll(segment, slotBytes, true), (output) => {
    const { slots, stride } = segment;
    for (let from = 0; from < size; from++)
      copyElements.call(output, new View(buffer, slots + from * stride + skip, count), from * count);
    return null;
  });
}

/** Each rank that wants the result works all of it out. */
export function reduction(segment: Segment, call: CollectiveCall, element: ElementType, kernel: VectorKernel) {
  const { kind, bytes, root } = call;
  const { buffer, rank, size, scratch } = segment;
  const fold = foldOf(segment, kernel, bytes);
  const result = new element.View(buffer, scratch, bytes >> element.shift);
  const finish: Finish = (output) => {
    fold(scratch, 0, bytes);
    copyElements.call(output, result);
    return null;
  };
  if (kind === 'allreduce') return oneRound(segment, element, amongAll(segment, bytes, true), finish);
  const role = { bytes, writes: true, first: 0, end: rank === root ? size : 0, isMutual: false };
  return oneRound(segment, element, role, rank === root ? finish : nothingToRead);
}
