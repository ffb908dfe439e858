import type { CollectiveCall, Continuation, Direct } from '../../../framework/contracts/algorithms';
import type { TypedArray } from '../../../framework/contracts/memory';
import { NO_BYTES } from '../../../framework/memory/bytes';
import { roundUp } from '../../../framework/platform/mapping';
import { VectorUnit } from '../base/vector-unit';
import { DECLINED, HALF_BYTES, LINE } from './layout';
import { bytesAt, type Segment } from './segment';

/** A long call as rounds that each move one chunk. The first two arguments are the chunk's offset and length. */
interface Chunks {
  readonly bytes: number;
  readonly chunk: number;
  /** Slots hold this many chunks. */
  readonly blocks: number;
  /** The rank that all wait for, or null if all wait for all. */
  readonly root: number | null;
  /** Whether a round with no data follows the last. */
  readonly hasLastWord: boolean;
  /** Fills this rank's slot, and returns how many bytes that was. */
  write(offset: number, length: number, slot: number, input: TypedArray, output: TypedArray): number;
  read(offset: number, length: number, output: TypedArray): void;
}

/** One call under way. Without an input, it declines in its first round. */
class ChunkedCall {
  private offset = 0;
  private isPosted = false;

  constructor(
    private readonly segment: Segment,
    private readonly chunks: Chunks,
    private readonly input: TypedArray | null,
    private readonly output: TypedArray,
    private readonly stamp: number,
  ) {}

  readonly next = (): Continuation | null => {
    const isOver = this.isPosted && this.read();
    if (isOver) this.segment.rounds.endCall();
    else this.post();
    return isOver ? null : this.next;
  };

  private post(): void {
    'no inline';
    const { segment, chunks, input, offset } = this;
    const { bytes, chunk, root } = chunks;
    const length = Math.max(Math.min(chunk, bytes - offset), 0);
    const slot = segment.reserve(chunks.blocks * roundUp(length, LINE));
    this.isPosted = slot !== 0;
    if (slot === 0) return;
    segment.post(this.stamp, input === null ? DECLINED : chunks.write(offset, length, slot, input, this.output), root);
  }

  /** Returns whether that was the last round. */
  private read(): boolean {
    'no inline';
    const { chunks, offset } = this;
    const { bytes, chunk } = chunks;
    if (offset === 0 && this.segment.isDeclined) return true;
    chunks.read(offset, Math.max(Math.min(chunk, bytes - offset), 0), this.output);
    this.offset = offset + chunk;
    return (chunks.hasLastWord ? offset : this.offset) >= bytes;
  }
}

function directOf(segment: Segment, chunks: Chunks): Direct {
  return {
    start: (input, output, stamp) => new ChunkedCall(segment, chunks, input, output, stamp).next(),
    decline: (stamp) => new ChunkedCall(segment, chunks, null, NO_BYTES, stamp).next(),
    wait: segment,
  };
}

export function broadcast(segment: Segment, { bytes, root }: CollectiveCall): Direct {
  const isRoot = segment.group.rank === root;
  return directOf(segment, {
    bytes,
    chunk: HALF_BYTES,
    blocks: 1,
    root,
    hasLastWord: false,
    write: (offset, length, slot, input) => (isRoot ? segment.copyIn(slot, input, offset, length) : 0),
    read(offset, length, output) {
      if (!isRoot) segment.copyOut(output, offset, segment.slotOf(root), length);
    },
  });
}

/** An allgather or an alltoall. A rank's own block does not pass through the segment. */
export function exchange(segment: Segment, { kind, bytes }: CollectiveCall): Direct {
  const { rank, size } = segment.group;
  const blocks = kind === 'alltoall' ? size : 1;
  const ownBlock = rank % blocks;
  return directOf(segment, {
    bytes,
    chunk: Math.floor(HALF_BYTES / blocks / LINE) * LINE,
    blocks,
    root: null,
    hasLastWord: false,
    write(offset, length, slot, input, output) {
      let written = 0;
      for (let to = 0; to < blocks; to++) {
        if (to !== rank || blocks === 1)
          written += segment.copyIn(slot + to * roundUp(length, LINE), input, to * bytes + offset, length);
      }
      bytesAt(output, rank * bytes + offset, length).set(bytesAt(input, ownBlock * bytes + offset, length));
      return written;
    },
    read(offset, length, output) {
      const skip = ownBlock * roundUp(length, LINE);
      for (let from = 0; from < size; from++)
        if (from !== rank) segment.copyOut(output, from * bytes + offset, segment.slotOf(from) + skip, length);
    },
  });
}

/**
 * Every rank reduces its own slice of each chunk, straight from the others' slots into a common area. The round that
 * posts the next chunk also says that this one's slices are there.
 */
export function reduction(segment: Segment, { kind, bytes, root, reducer }: CollectiveCall): Direct {
  const { rank, size } = segment.group;
  const reads = kind === 'allreduce' || rank === root;
  const kernel = VectorUnit.indexOf(reducer!);
  // A vector kernel works in whole lanes, so its slices end at lines.
  const unit = kernel >= 0 ? LINE : reducer!.elementSize;
  const chunk = HALF_BYTES - (HALF_BYTES % unit);
  const resultsOf = (offset: number) => segment.results + ((offset / chunk) % 2) * HALF_BYTES;
  return directOf(segment, {
    bytes,
    chunk,
    blocks: 1,
    root: null,
    hasLastWord: true,
    write: (offset, length, slot, input) => (length > 0 ? segment.copyIn(slot, input, offset, length) : 0),
    read(offset, length, output) {
      const slice = roundUp(length / size, unit);
      const skip = Math.min(rank * slice, length);
      segment.fold(reducer!, kernel, resultsOf(offset) + skip, skip, Math.min(slice, length - skip));
      const last = offset - chunk;
      if (reads && last >= 0) segment.copyOut(output, last, resultsOf(last), Math.min(chunk, bytes - last));
    },
  });
}
