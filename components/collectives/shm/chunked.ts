import type { CollectiveCall, Continuation, Direct } from '../../../framework/contracts/algorithms';
import type { TypedArray } from '../../../framework/contracts/memory';
import { roundUp } from '../../../framework/platform/mapping';
import type { VectorKernel } from '../base/vector-memory';
import { foldOf } from './fold';
import { HALF_BYTES, type Segment } from './segment';

/** Yields after each round, and whenever it has to wait. */
type Rounds = (input: TypedArray, output: TypedArray, stamp: number) => Generator<void, void>;

const LINE = 64;
/** Short enough for the readers to start early, and for the root to stay several chunks ahead. */
const BROADCAST_CHUNK = HALF_BYTES / 4;

function startOf(rounds: Rounds): Direct['start'] {
  return (input, output, stamp) => {
    const steps = rounds(input, output, stamp);
    const next = (): Continuation | null => (steps.next().done ? null : next);
    return next();
  };
}

/** Throws if the array is gone. */
function part(array: TypedArray, offset: number, length: number): Uint8Array {
  return new Uint8Array(array.buffer, array.byteOffset + offset, length);
}

export function broadcast(segment: Segment, { bytes, root }: CollectiveCall): Direct['start'] {
  const memory = new Uint8Array(segment.buffer);
  const writes = segment.rank === root;
  return startOf(function* (input, output, stamp) {
    for (let done = 0; done < bytes; done += BROADCAST_CHUNK) {
      const length = Math.min(BROADCAST_CHUNK, bytes - done);
      while (!segment.reserve(length)) yield;
      if (writes) memory.set(part(input, done, length), segment.ownSlot);
      segment.post(stamp, writes ? length : 0, root, root + 1, false);
      yield;
      if (!writes) part(output, done, length).set(part(memory, segment.slots + root * segment.stride, length));
    }
  });
}

/** An allgather or an alltoall. A rank's own block does not pass through the segment. */
export function exchange(segment: Segment, { kind, bytes }: CollectiveCall): Direct['start'] {
  const { rank, size } = segment;
  const memory = new Uint8Array(segment.buffer);
  const blocks = kind === 'alltoall' ? size : 1;
  const chunk = Math.floor(HALF_BYTES / blocks / LINE) * LINE;
  const ownBlock = rank % blocks;
  return startOf(function* (input, output, stamp) {
    for (let done = 0; done < bytes; done += chunk) {
      const length = Math.min(chunk, bytes - done);
      while (!segment.reserve(blocks * chunk)) yield;
      for (let to = 0; to < blocks; to++) {
        if (to !== rank || blocks === 1)
          memory.set(part(input, to * bytes + done, length), segment.ownSlot + to * chunk);
      }
      part(output, rank * bytes + done, length).set(part(input, ownBlock * bytes + done, length));
      segment.post(stamp, Math.max(blocks - 1, 1) * length, 0, size, true);
      yield;
      for (let from = 0; from < size; from++) {
        const slot = segment.slots + from * segment.stride + ownBlock * chunk;
        if (from !== rank) part(output, from * bytes + done, length).set(part(memory, slot, length));
      }
    }
  });
}

/**
 * Every rank reduces its own slice of each chunk, straight from the others' slots into a common area. The round that
 * posts the next chunk also says that this one's slices are there.
 */
export function reduction(segment: Segment, call: CollectiveCall, kernel: VectorKernel): Direct['start'] {
  const { kind, bytes, root, reducer } = call;
  const { rank, size, results } = segment;
  const memory = new Uint8Array(segment.buffer);
  const reads = kind === 'allreduce' || rank === root;
  // A vector kernel works in whole lanes, so its slices end at lines.
  const unit = LINE % reducer!.elementSize === 0 ? LINE : reducer!.elementSize;
  const chunk = HALF_BYTES - (HALF_BYTES % unit);
  const sliceOf = (length: number) => roundUp(length / size, unit);
  const fold = foldOf(segment, kernel, sliceOf(chunk));
  return startOf(function* (input, output, stamp) {
    for (let done = 0, previous = 0, area = 0; done < bytes || previous > 0; area = HALF_BYTES - area) {
      const length = Math.min(chunk, bytes - done);
      while (!segment.reserve(length)) yield;
      memory.set(part(input, done, length), segment.ownSlot);
      segment.post(stamp, length, 0, size, true);
      yield;
      const slice = sliceOf(length);
      const skip = Math.min(rank * slice, length);
      fold(results + area + skip, skip, Math.min(slice, length - skip));
      if (reads) part(output, done - previous, previous).set(part(memory, results + HALF_BYTES - area, previous));
      previous = length;
      done += length;
    }
  });
}
