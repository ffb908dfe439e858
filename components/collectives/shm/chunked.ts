import type { CollectiveCall, Continuation, Direct } from '../../../framework/contracts/algorithms';
import type { TypedArray } from '../../../framework/contracts/memory';
import { roundUp } from '../../../framework/platform/mapping';
import { VectorUnit } from '../base/vector-unit';
import { HALF_BYTES, LINE } from './layout';
import type { Segment } from './segment';

/** Yields after each round, and whenever it has to wait. */
type Steps = (input: TypedArray, output: TypedArray, stamp: number) => Generator<void, void>;

/** Short enough for the readers to start early, and for the root to stay several chunks ahead. */
const BROADCAST_CHUNK = HALF_BYTES / 4;

function startOf({ rounds }: Segment, stepsOf: Steps): Direct['start'] {
  return (input, output, stamp) => {
    const steps = stepsOf(input, output, stamp);
    const next = (): Continuation | null => {
      if (!steps.next().done) return next;
      rounds.endCall();
      return null;
    };
    return next();
  };
}

/** Throws if the array is gone. */
function part(array: TypedArray, offset: number, length: number): Uint8Array {
  return new Uint8Array(array.buffer, array.byteOffset + offset, length);
}

export function broadcast(segment: Segment, { bytes, root }: CollectiveCall): Direct['start'] {
  const { reserve, post, slotOf } = segment.rounds;
  const memory = segment.bytes;
  const writes = segment.group.rank === root;
  return startOf(segment, function* (input, output, stamp) {
    for (let done = 0; done < bytes; done += BROADCAST_CHUNK) {
      const length = Math.min(BROADCAST_CHUNK, bytes - done);
      while (reserve(length, 0) === 0) yield;
      if (writes) memory.set(part(input, done, length), slotOf(root));
      post(stamp, writes ? length : 0, root, root + 1, 0);
      yield;
      if (!writes) part(output, done, length).set(part(memory, slotOf(root), length));
    }
  });
}

/** An allgather or an alltoall. A rank's own block does not pass through the segment. */
export function exchange(segment: Segment, { kind, bytes }: CollectiveCall): Direct['start'] {
  const { reserve, post, slotOf } = segment.rounds;
  const { rank, size } = segment.group;
  const memory = segment.bytes;
  const blocks = kind === 'alltoall' ? size : 1;
  const chunk = Math.floor(HALF_BYTES / blocks / LINE) * LINE;
  const ownBlock = rank % blocks;
  return startOf(segment, function* (input, output, stamp) {
    for (let done = 0; done < bytes; done += chunk) {
      const length = Math.min(chunk, bytes - done);
      while (reserve(blocks * chunk, 0) === 0) yield;
      for (let to = 0; to < blocks; to++) {
        if (to !== rank || blocks === 1) memory.set(part(input, to * bytes + done, length), slotOf(rank) + to * chunk);
      }
      post(stamp, Math.max(blocks - 1, 1) * length, 0, size, 1);
      part(output, rank * bytes + done, length).set(part(input, ownBlock * bytes + done, length));
      yield;
      for (let from = 0; from < size; from++) {
        if (from !== rank)
          part(output, from * bytes + done, length).set(part(memory, slotOf(from) + ownBlock * chunk, length));
      }
    }
  });
}

/**
 * Every rank reduces its own slice of each chunk, straight from the others' slots into a common area. The round that
 * posts the next chunk also says that this one's slices are there.
 */
export function reduction(segment: Segment, { kind, bytes, root, reducer }: CollectiveCall): Direct['start'] {
  const { reserve, post, slotOf, fold } = segment.rounds;
  const { rank, size } = segment.group;
  const { bytes: memory, results } = segment;
  const reads = kind === 'allreduce' || rank === root;
  const kernel = VectorUnit.indexOf(reducer!);
  // A vector kernel works in whole lanes, so its slices end at lines.
  const unit = kernel >= 0 ? LINE : reducer!.elementSize;
  const chunk = HALF_BYTES - (HALF_BYTES % unit);
  return startOf(segment, function* (input, output, stamp) {
    segment.reducer = reducer;
    for (let done = 0, previous = 0, area = 0; done < bytes || previous > 0; area = HALF_BYTES - area) {
      const length = Math.min(chunk, bytes - done);
      while (reserve(length, 0) === 0) yield;
      memory.set(part(input, done, length), slotOf(rank));
      post(stamp, length, 0, size, 1);
      yield;
      const slice = roundUp(length / size, unit);
      const skip = Math.min(rank * slice, length);
      fold(kernel, results + area + skip, skip, Math.min(slice, length - skip));
      if (reads) part(output, done - previous, previous).set(part(memory, results + HALF_BYTES - area, previous));
      previous = length;
      done += length;
    }
  });
}
