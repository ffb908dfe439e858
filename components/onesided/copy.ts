import type { Payload } from '../../framework/contracts/memory';
import type { WindowRange } from '../../framework/contracts/onesided';
import type { Peer } from '../../framework/contracts/peers';
import type { ProgressSource } from '../../framework/contracts/progress';
import type { Direction } from '../../framework/contracts/rma';
import type { Typerep } from '../../framework/contracts/typerep';
import { transferFailure } from '../../framework/memory/host-payload';
import type { Progress } from '../../framework/progress/progress';
import { Queue } from '../../framework/queue';
import type { Accumulator } from './accumulator';
import type { Epoch } from './epoch';
import { DataOperation, type DataCall } from './operation';
import type { Selection } from './ranges';

/** A longer copy takes several rounds of progress, so that timers can run. */
const SLICE_BYTES = 2 ** 20;
/** Likewise for an accumulate, whose time goes by the element. */
const SLICE_ELEMENTS = 2 ** 14;

/** What a copy does with each piece of the part. */
export interface Mover {
  readonly call: DataCall;
  readonly sliceBytes: number;
  move(part: Payload, offset: number, payload: Payload, position: number, length: number): void;
}

export function copyingMover(typerep: Typerep, direction: Direction): Mover {
  return {
    call: direction,
    sliceBytes: SLICE_BYTES,
    move(part, offset, payload, position, length) {
      if (direction === 'put') typerep.move(payload, position, part, offset, length);
      else typerep.move(part, offset, payload, position, length);
    },
  };
}

export function accumulatingMover(accumulator: Accumulator, isShared: boolean): Mover {
  return {
    call: 'accumulate',
    sliceBytes: SLICE_ELEMENTS * accumulator.elementSize,
    move: (part, offset, payload, position, length) =>
      accumulator.apply(part, offset, payload, position, length, isShared),
  };
}

/** A put, get or accumulate that this thread carries out itself, on its own part or a mapped one. */
export class Copy {
  private readonly size: number;
  private readonly ranges: Iterator<WindowRange>;
  private position = 0;
  /** What is left of the current range. */
  private offset = 0;
  private length = 0;

  constructor(
    readonly mover: Mover,
    readonly payload: Payload,
    { size, ranges, layout }: Selection,
    /** Runs `action` on the part, in the selection's layout if it has one. */
    private readonly accessPart: (action: (part: Payload) => void) => void,
  ) {
    this.size = size;
    this.ranges = (layout === null ? ranges : [{ offset: 0, length: size }])[Symbol.iterator]();
  }

  /** True once all of it is copied. */
  copySlice(): boolean {
    const { mover, payload } = this;
    const end = Math.min(this.size, this.position + mover.sliceBytes);
    payload.checkIntact();
    this.accessPart((part) => {
      while (this.position < end) {
        if (this.length === 0) ({ offset: this.offset, length: this.length } = this.ranges.next().value);
        const length = Math.min(this.length, end - this.position);
        mover.move(part, this.offset, payload, this.position, length);
        this.position += length;
        this.offset += length;
        this.length -= length;
      }
    });
    return end === this.size;
  }
}

export class LongCopy extends DataOperation {
  constructor(
    epoch: Epoch,
    rank: number,
    peer: Peer,
    private readonly copy: Copy,
  ) {
    super(epoch, rank, peer, copy.mover.call, copy.payload);
  }

  /** Does nothing once settled. */
  advance(): void {
    if (this.settled || this.payload.device?.isReady() === false || !this.start()) return;
    // A lost peer's memory is no longer mapped.
    if (this.peer.lost) return this.end(this.peer.lost);
    try {
      if (this.copy.copySlice()) this.end(null);
    } catch (thrown) {
      this.end(transferFailure(thrown));
    }
  }
}

/** A runtime's long copies. Each round of progress copies one slice of the oldest. */
export class LongCopies implements ProgressSource {
  private readonly queue = new Queue<LongCopy>();

  constructor(private readonly driver: Progress) {}

  add(copy: LongCopy): LongCopy {
    if (this.queue.length === 0) this.driver.add(this);
    this.queue.push(copy);
    return copy;
  }

  progress(): number {
    const { queue } = this;
    queue.peek()?.advance();
    while (queue.peek()?.settled) queue.shift();
    if (queue.length === 0) this.driver.remove(this);
    return 1;
  }

  prepareToSleep(): number {
    return 0;
  }
}
