import type { Payload } from '../../framework/contracts/memory';
import type { WindowRange, Word } from '../../framework/contracts/onesided';
import type { Peer } from '../../framework/contracts/peers';
import type { Operation, Steps } from '../../framework/contracts/progress';
import type { RankwireError } from '../../framework/errors';
import { transferFailure } from '../../framework/memory/host-payload';
import { Procedure, waitFor } from '../../framework/progress/procedure';
import type { Accumulator } from './accumulator';
import type { Epoch } from './epoch';
import { DataOperation } from './operation';
import type { Atomic } from './wire';

const MAX_IN_FLIGHT = 64;

/**
 * Accumulates integers in a window whose atomics go through NICs. The owner's CPU would race with those, so each
 * element takes an atomic of the NIC's too.
 */
export class NicAccumulation extends DataOperation {
  private readonly offsets: Iterator<number>;
  private position = 0;
  private workers: number;
  private failure: RankwireError | null = null;

  constructor(
    epoch: Epoch,
    rank: number,
    peer: Peer,
    payload: Payload,
    ranges: Iterable<WindowRange>,
    private readonly accumulator: Accumulator,
    private readonly startAtomic: (atomic: Atomic) => Operation<Word>,
  ) {
    super(epoch, rank, peer, 'accumulate', payload);
    this.offsets = offsetsIn(ranges, accumulator.elementSize);
    this.workers = Math.min(payload.size / accumulator.elementSize, MAX_IN_FLIGHT);
    this.start();
    for (let left = this.workers; left > 0; left--) new Procedure('accumulate', this.work());
  }

  /** Takes one element after another, until none is left. */
  private *work(): Steps<void> {
    const { elementSize } = this.accumulator;
    // The operand, the word as last seen, and what it should become.
    const words = elementSize === 8 ? new BigInt64Array(3) : new Int32Array(3);
    const bytes = new Uint8Array(words.buffer);
    try {
      for (let next; this.failure === null && !(next = this.offsets.next()).done;) {
        this.payload.read(this.position, bytes, 0, elementSize);
        this.position += elementSize;
        yield* this.update(next.value, words, bytes);
      }
    } catch (thrown) {
      this.failure ??= transferFailure(thrown);
    }
    if (--this.workers === 0) this.end(this.failure);
  }

  private *update(offset: number, words: Record<number, Word>, bytes: Uint8Array): Steps<unknown> {
    const { op, elementSize } = this.accumulator;
    const direct = op === 'sum' ? 'fetchAdd' : op === 'replace' ? 'swap' : null;
    if (direct) return yield this.startAtomic({ operation: direct, offset, operand: words[0], expected: words[0] });
    for (;;) {
      this.accumulator.combine(bytes, 2 * elementSize, bytes, elementSize, bytes, 0, elementSize);
      const { 1: expected, 2: operand } = words;
      const found = yield* waitFor(this.startAtomic({ operation: 'compareSwap', offset, operand, expected }));
      if (found === expected) return;
      words[1] = found;
    }
  }
}

function* offsetsIn(ranges: Iterable<WindowRange>, step: number): Generator<number> {
  for (const { offset, length } of ranges) for (let at = 0; at < length; at += step) yield offset + at;
}
